"""Which cells a study has, and the folder that holds them."""
