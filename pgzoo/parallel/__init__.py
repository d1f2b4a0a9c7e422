"""Worker processes, torchrun's ranks, and signals."""
