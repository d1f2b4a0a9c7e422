"""Environments: finding them, stepping them in batches, and reading their spaces."""
