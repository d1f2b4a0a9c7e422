import math

from pgzoo import PartSpec, hookimpl


def linear(progress: float, start: float, end: float) -> float:
    return start + (end - start) * progress


def cosine(progress: float, start: float, end: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


@hookimpl
def pgzoo_schedules() -> list[PartSpec]:
    return [
        PartSpec("linear", "A straight line", linear, default=True),
        PartSpec("cosine", "Half a cosine, which is slow at both ends", cosine),
    ]
