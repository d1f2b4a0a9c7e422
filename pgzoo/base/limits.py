"""Refuses what cannot fit in memory before the operating system kills the run for it."""

import psutil
import torch

from pgzoo.base.errors import Refused


def require_memory(size: int, what: str, option: str, device: str = "cpu") -> None:
    """Refuse `size` bytes for `what` if the machine or GPU has fewer, naming the flag to lower."""
    # What lies on a GPU passes through the machine's memory to be saved.
    totals = {"this machine": psutil.virtual_memory().total}
    if device == "cuda" and torch.cuda.is_available():
        totals["the GPU"] = torch.cuda.get_device_properties().total_memory
    total, holder = min(zip(totals.values(), totals, strict=True))
    if size > total:
        raise Refused(
            f"{what} needs {size / 2**30:,.1f} GiB of memory, and {holder} has "
            f"{total / 2**30:,.1f} GiB. Lower {option}."
        )
