"""`pgzoo gradients`."""
