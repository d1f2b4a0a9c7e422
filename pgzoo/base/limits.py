"""What this machine, or its container, has room for."""

import math
import os
from contextlib import suppress
from pathlib import Path

import psutil

from pgzoo.base.errors import Refused

_CGROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def require_memory(size: int, what: str, option: str, device: str = "cpu") -> None:
    """Refuse `size` bytes for `what` if the machine or GPU has fewer, naming the flag to lower."""
    # What lies on a GPU passes through the machine's memory to be saved.
    totals = {"this machine": psutil.virtual_memory().total}
    if limits := _limits("memory.max") + _limits("memory.limit_in_bytes", "memory"):
        totals["this container"] = min(limit for limit, *_ in limits)
    if device == "cuda":
        import torch

        if torch.cuda.is_available():
            totals["the GPU"] = torch.cuda.get_device_properties().total_memory
    holder = min(totals, key=totals.__getitem__)
    if size > totals[holder]:
        raise Refused(
            f"{what} needs {size / 2**30:,.1f} GiB of memory, and {holder} has "
            f"{totals[holder] / 2**30:,.1f} GiB. Lower {option}."
        )


def usable_cores() -> int:
    """Those that this process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    older = zip(
        _limits("cpu.cfs_quota_us", "cpu"), _limits("cpu.cfs_period_us", "cpu"), strict=False
    )
    quotas = [*_limits("cpu.max"), *(quota + period for quota, period in older)]
    return min([cores or 1, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def _limits(name: str, controller: str = "") -> list[list[int]]:
    """The numbers in this file of the process's control group, and of each group above it.

    Version 1 has a folder for each `controller`. Version 2 writes "max" for no limit.
    """
    found, groups = [], [Path()]
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(group.lstrip("/"))
                groups = [own, *own.parents]
    for each in groups:
        with suppress(OSError, ValueError):
            found.append([*map(int, (_CGROUPS / controller / each / name).read_text().split())])
    return found
