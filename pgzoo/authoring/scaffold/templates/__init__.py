"""Working parts that `pgzoo new-plugin` copies. `declarations.py` has their specs."""
