"""From a request to a checked plan. Nothing here imports torch."""
