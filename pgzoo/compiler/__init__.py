"""Compiles a step that is written as plain torch: record it, check it, build it, cache it."""
