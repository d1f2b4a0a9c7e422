"""Refuses what cannot fit in memory before the operating system kills the run for it."""

import psutil

from pgzoo.errors import Refused


def require_memory(size: int, what: str, option: str) -> None:
    """Refuse `size` bytes for `what` if the machine has fewer, naming the flag that shrinks it."""
    total = psutil.virtual_memory().total
    if size > total:
        raise Refused(
            f"{what} needs {size / 2**30:,.1f} GiB of memory, and this machine has "
            f"{total / 2**30:,.1f} GiB. Lower {option}."
        )
