"""Finds plugins: the hooks, the registry and users' own files."""
