"""A run from start to end: its loop, its events and its folder."""
