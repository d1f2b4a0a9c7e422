"""`pgzoo tune`."""
