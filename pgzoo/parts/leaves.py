"""The arrays that a nested space is made of."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from pgzoo.base.errors import Refused
from pgzoo.base.names import suggest
from pgzoo.base.shell import quoted

MAX_DEPTH = 32
MAX_FEATURES = 2**20

Array = NDArray[Any]
KeyPath = tuple[str | int, ...]


@dataclass(eq=False)
class Leaf:
    """One array of an observation or an action, and the columns that it fills in a flat row."""

    side: str
    """Which it is part of: "observation" or "action"."""
    path: KeyPath
    space: Space[Any]
    start: int = 0

    def __post_init__(self) -> None:
        self.shape = self.space.shape or ()
        self.size = math.prod(self.shape)
        self.limits = None if isinstance(self.space, Box) else _limits(self.space)
        """For a discrete space, the lowest and highest value of each element."""

    @property
    def name(self) -> str:
        return self.side + "".join(f"[{key!r}]" for key in self.path)

    @property
    def columns(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def counts(self) -> list[int]:
        """How many values each element of a discrete space has."""
        return [] if self.limits is None else list((self.limits[1] - self.limits[0] + 1).tolist())

    def pick(self, whole: Any) -> Any:
        for key in self.path:
            whole = whole[key]
        return whole


def leaves_of(space: Space[Any], side: str, path: KeyPath = ()) -> Iterator[Leaf]:
    """In the space's own order."""
    if len(path) > MAX_DEPTH:
        raise Refused(f"The {side} space is nested deeper than the limit of {MAX_DEPTH}.")
    if isinstance(space, Dict | Tuple):
        children = space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces)
        for key, child in children:
            yield from leaves_of(child, side, (*path, key))
    elif isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
        yield Leaf(side, path, space)
    else:
        key, kind = ".".join(map(str, path)), type(space).__name__
        what = f"{side}'s key '{key}' is a {kind}, which" if path else f"{side} space {kind}"
        can_hide = side == "observation" and path and isinstance(path[-1], str)
        way_out = f", or leave it out with --hide {quoted(key)}" if can_hide else ""
        raise Refused(
            f"The {what} is not supported. Use Box, Discrete, MultiDiscrete or MultiBinary, alone "
            f"or nested in Dict and Tuple{way_out}."
        )


def without_keys(space: Space[Any], keys: Collection[str], flag: str) -> Space[Any]:
    """A key of a nested Dict has the keys above it in front, with dots between."""
    known: list[str] = []

    def pruned(space: Space[Any], prefix: str, depth: int) -> Space[Any]:
        if not isinstance(space, Dict | Tuple) or depth > MAX_DEPTH:
            return space
        if isinstance(space, Tuple):
            return Tuple(pruned(s, f"{prefix}{i}.", depth + 1) for i, s in enumerate(space.spaces))
        known.extend(f"{prefix}{key}" for key in space.spaces)
        kept = ((k, s) for k, s in space.spaces.items() if f"{prefix}{k}" not in keys)
        return Dict([(key, pruned(child, f"{prefix}{key}.", depth + 1)) for key, child in kept])

    result = pruned(space, "", 0) if keys else space
    for key in (key for key in keys if key not in known):
        hint = suggest(key, known) or f" It has: {', '.join(known[:20]) or 'no keys'}."
        raise Refused(f"{flag}: the observation has no key '{key}'.{hint}")
    return result


def lay_out(leaves: list[Leaf]) -> int:
    """Put the leaves side by side, and return the width of their row."""
    width = 0
    for leaf in leaves:
        leaf.start, width = width, width + leaf.size
    return width


def nest(space: Space[Any], values: Iterator[Any]) -> Any:
    """A member of the space, from a value for each of its leaves."""
    if isinstance(space, Dict):
        return {key: nest(child, values) for key, child in space.spaces.items()}
    if isinstance(space, Tuple):
        return tuple(nest(child, values) for child in space.spaces)
    return next(values)


def _limits(space: Space[Any]) -> tuple[Array, Array]:
    if isinstance(space, MultiBinary):
        size = math.prod(space.shape)
        return np.zeros(size, np.int64), np.ones(size, np.int64)
    assert isinstance(space, Discrete | MultiDiscrete)
    first = np.ravel(space.start).astype(np.int64)
    counts = np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)
    return first, first + counts - 1
