"""Reads finished runs, ranks them, and writes tables and figures."""
