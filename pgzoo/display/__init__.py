"""What people see, in a terminal or a notebook."""
