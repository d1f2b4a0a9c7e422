"""Which Gymnasium spaces pgzoo takes, and how each maps to a flat row of numbers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from pgzoo import tags
from pgzoo.errors import Refused

MAX_DEPTH = 32
MAX_FEATURES = 2**20
_EXACT_IN_FLOAT32 = 2**24
_UNBOUNDED = 1e18  # environments write "no bound" as the largest float32, or the like

Array = NDArray[Any]
KeyPath = tuple[str | int, ...]


def levels(space: Space[Any]) -> tuple[Array, Array]:
    """The first value and the number of values of each element of a discrete space, flat."""
    if isinstance(space, MultiBinary):
        size = math.prod(space.shape)
        return np.zeros(size, np.int64), np.full(size, 2)
    assert isinstance(space, Discrete | MultiDiscrete)
    counts = space.n if isinstance(space, Discrete) else space.nvec
    return np.ravel(space.start).astype(np.int64), np.ravel(counts).astype(np.int64)


@dataclass(frozen=True)
class Leaf:
    """One array of a nested observation, and the columns that it fills."""

    position: int
    """Its place in the space's own order."""
    path: KeyPath
    space: Space[Any]
    columns: slice
    limits: tuple[Array, Array] | None
    """For a discrete space, the lowest and highest values."""

    @property
    def name(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    @property
    def size(self) -> int:
        size: int = self.columns.stop - self.columns.start
        return size

    def pick(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        return observation


class ObservationLayout:
    """An observation as one row of `width` raw numbers: Box values first, then discrete ones.

    The agent encodes a row into `size` features, which is what networks see.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.leaves: list[Leaf] = []
        self.width = self.size = self.continuous = 0
        found = [(position, *each) for position, each in enumerate(_walk(space, ()))]
        for each in sorted(found, key=lambda each: not isinstance(each[2], Box)):
            self._append(*each)
        if not 0 < self.size <= MAX_FEATURES:
            raise Refused(
                f"The observation space has {self.size:,} features, counting one for each "
                f"discrete value. pgzoo takes from 1 to {MAX_FEATURES:,}."
            )
        bytes_only = all(leaf.space.dtype == np.uint8 for leaf in self.leaves)
        self.dtype = np.dtype(np.uint8 if bytes_only else np.float32)
        self._vector_shape = (self.width,) if isinstance(space, Box) else None

    def pack(self, observation: Any, row: Array) -> None:
        """Copy an observation into a row."""
        if type(observation) is np.ndarray and observation.shape == self._vector_shape:
            row[:] = observation
            return
        for leaf in self.leaves:
            try:
                values = np.asarray(leaf.pick(observation)).ravel()
            except (LookupError, TypeError):
                raise ValueError(f"{leaf.name} is missing") from None
            if values.size != leaf.size:
                raise ValueError(f"{leaf.name} has {values.size} values; its space is {leaf.space}")
            if leaf.limits and np.count_nonzero(
                (values < leaf.limits[0]) | (values > leaf.limits[1])
            ):
                raise ValueError(f"{leaf.name} is {values.squeeze()}, outside {leaf.space}")
            row[leaf.columns] = values

    def _append(self, position: int, path: KeyPath, space: Space[Any]) -> None:
        count = math.prod(space.shape or ())
        limits = None
        if isinstance(space, Box):
            self.continuous += count
            self.size += count
        else:
            first, counts = levels(space)
            limits = (first, first + counts - 1)
            if np.abs(first).max() > _EXACT_IN_FLOAT32 - MAX_FEATURES:
                raise Refused(f"The observation space {space} starts too far from 0.")
            self.size += int(counts.sum())
        self.leaves.append(
            Leaf(position, path, space, slice(self.width, self.width + count), limits)
        )
        self.width += count


class ActionLayout:
    """An action as `size` numbers in the policy's own units.

    Discrete: an index from 0 for each element, which has `counts` choices. Continuous: −1 and 1
    are the ends of each `bounded` element; the others keep the environment's units.
    """

    def __init__(self, space: Space[Any]) -> None:
        if not isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
            raise Refused(
                f"The action space {space} is not supported. "
                "Use Box, Discrete, MultiDiscrete or MultiBinary."
            )
        self.space = space
        self.size = math.prod(space.shape or ())
        self.discrete = not isinstance(space, Box)
        self.counts: list[int] = []
        self.bounded: list[bool] = []
        if isinstance(space, Box):
            self.low, self.high = _finite_or_infinite(space.low), _finite_or_infinite(space.high)
            self.bounded = (np.isfinite(self.low) & np.isfinite(self.high)).tolist()
        else:
            self.low, counts = levels(space)
            self.high, self.counts = self.low + counts - 1, counts.tolist()
        outputs = self.size * max(self.counts, default=1)
        if not 0 < outputs <= MAX_FEATURES:
            raise Refused(
                f"The action space needs {outputs:,} outputs. "
                f"pgzoo takes from 1 to {MAX_FEATURES:,}."
            )


class Spaces:
    """What an agent needs to know of an environment."""

    def __init__(self, observation_space: Space[Any], action_space: Space[Any]) -> None:
        self.observations = ObservationLayout(observation_space)
        self.actions = ActionLayout(action_space)

    @property
    def tags(self) -> set[str]:
        if self.actions.discrete:
            return {tags.DISCRETE_ACTIONS}
        bounded = {tags.BOUNDED_ACTIONS} if all(self.actions.bounded) else set()
        return {tags.CONTINUOUS_ACTIONS, *bounded}


def _walk(space: Space[Any], path: KeyPath) -> Iterator[tuple[KeyPath, Space[Any]]]:
    if len(path) > MAX_DEPTH:
        raise Refused(f"The observation space is nested deeper than the limit of {MAX_DEPTH}.")
    if isinstance(space, Dict | Tuple):
        children = space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces)
        for key, child in children:
            yield from _walk(child, (*path, key))
    elif isinstance(space, Box | Discrete | MultiDiscrete | MultiBinary):
        yield path, space
    else:
        raise Refused(
            f"The observation space {type(space).__name__} is not supported. Use Box, Discrete, "
            "MultiDiscrete or MultiBinary, alone or nested in Dict and Tuple."
        )


def _finite_or_infinite(bound: Array) -> Array:
    """A Box's bound, flat, with its stand-ins for infinity made infinite."""
    limit = np.iinfo(np.int32).max if bound.dtype == np.int32 else _UNBOUNDED
    flat = bound.astype(np.float64).ravel()
    return np.where(np.abs(flat) >= limit, np.copysign(np.inf, flat), flat)
