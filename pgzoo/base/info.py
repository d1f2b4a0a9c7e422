"""The numbers that an environment puts in `info`, and their means over episodes."""

import math
import numbers
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

MOST_KEYS = 100
SUCCESS = "is_success"
PREFIX = "info/"
"""Of such a key among the metrics."""
_DEEPEST, _MOST_LOOKED_AT, _LONGEST_KEY = 3, 1000, 100

Info = Mapping[str, float]


def as_number(value: Any) -> float | None:
    """None for text, arrays and all that is not finite."""
    if not isinstance(value, numbers.Real):
        if math.prod(getattr(value, "shape", [0])) != 1:
            return None
        value = value.item()
    with suppress(OverflowError):
        if isinstance(value, numbers.Real) and abs(number := float(value)) < 1e300:
            return number  # and sums of it stay finite
    return None


def numbers_in(info: Any, prefix: str = "", depth: int = _DEEPEST) -> dict[str, float]:
    """The keys of nested dicts are joined by dots. One past `MOST_KEYS` shows that more exist."""
    found: dict[str, float] = {}
    for key, value in islice(info.items(), _MOST_LOOKED_AT) if isinstance(info, Mapping) else ():
        if isinstance(value, Mapping):
            found |= numbers_in(value, f"{prefix}{key}.", depth - 1) if depth > 1 else {}
        elif (number := as_number(value)) is not None:
            found[f"{prefix}{key}"[:_LONGEST_KEY]] = number
    return dict(islice(found.items(), MOST_KEYS + 1))


def add_tracked(sums: dict[str, float], info: Any, keys: Iterable[str]) -> None:
    """After each step."""
    for key in keys:
        value = info.get(key) if isinstance(info, Mapping) else None
        number = numbers_in(info).get(key) if value is None and "." in key else as_number(value)
        if number is not None:
            sums[key] = sums.get(key, 0.0) + number


def at_the_end(last: Any, sums: Info) -> Info:
    """An episode's numbers. Tracked keys come first, so that no limit drops them."""
    return {**sums, **numbers_in(last), **sums} if last else sums


def add_up(totals: dict[str, list[float]], info: Info) -> None:
    """Into the sum and the count of each key, under its name as a metric."""
    for key, number in info.items():
        if PREFIX + key in totals or len(totals) < MOST_KEYS:
            total = totals.setdefault(PREFIX + key, [0.0, 0])
            total[0], total[1] = total[0] + number, total[1] + 1


def means(totals: Mapping[str, list[float]], episodes: int, tracked: Collection[str]) -> Info:
    """An episode without a tracked key, or without a word of success, counts as 0."""
    named = ((name.removeprefix(PREFIX), total) for name, total in totals.items())
    return {k: sum / (episodes if k in (SUCCESS, *tracked) else n) for k, (sum, n) in named}


def means_of(infos: Collection[Info], tracked: Collection[str]) -> dict[str, float]:
    totals: dict[str, list[float]] = {}
    for info in infos:
        add_up(totals, info)
    return dict(means(totals, len(infos), tracked))


def merit(score: str | None, total_reward: float | None, info: Info) -> float | None:
    """What `--score` ranks by. More is better."""
    if score is None:
        return total_reward
    value = info.get(score.removeprefix("-"))
    return -value if value and score.startswith("-") else value
