"""What can be done with a saved run, other than training it further."""
