"""`pgzoo check` and `pgzoo new-plugin`."""
