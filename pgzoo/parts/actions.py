"""How an action maps to a flat row of numbers."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Tuple

from pgzoo.base.errors import Refused
from pgzoo.parts.leaves import MAX_FEATURES, Array, Leaf, lay_out, leaves_of, nest

_UNBOUNDED = 1e18  # environments write "no bound" as the largest float32, or the like


class ActionLayout:
    """An action as `size` numbers in the policy's own units.

    First an index from 0 for each discrete element, which has `counts` choices. Then the continuous
    ones: −1 and 1 are the ends of each that is `bounded`; the others keep the environment's units.
    """

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.leaves = list(leaves_of(space, "action"))
        ordered = sorted(self.leaves, key=lambda leaf: leaf.limits is None)
        self.size = lay_out(ordered)
        self.counts = [count for leaf in ordered for count in leaf.counts]
        outputs = len(self.counts) * (max(self.counts, default=1) - 1) + self.size
        if not 0 < outputs <= MAX_FEATURES:
            raise Refused(
                f"The action space needs {outputs:,} outputs. "
                f"pgzoo takes from 1 to {MAX_FEATURES:,}."
            )
        self.low, self.high = map(np.concatenate, zip(*map(_bounds, ordered), strict=True))
        finite = np.isfinite(self.low) & np.isfinite(self.high)
        self.bounded: list[bool] = finite[len(self.counts) :].tolist()
        self.discrete = not self.bounded

        # What the agent sends for an action: a plain one as it is, and a nested one as a flat row.
        self.nested = isinstance(space, Dict | Tuple)
        exact = np.int64 if self.discrete else np.float64
        self.dtype = np.dtype(exact if self.nested else space.dtype)
        self.shape = (self.size,) if self.nested else space.shape or ()

    def unpack(self, sent: Array, batched: bool = False) -> Any:
        """The member of the action space that the agent's array stands for."""
        if batched:
            rows = sent.reshape(len(sent), self.size)
            pieces = (rows[:, f.columns].reshape(len(rows), *f.shape) for f in self.leaves)
            typed = (p.astype(f.space.dtype) for p, f in zip(pieces, self.leaves, strict=True))
            return nest(self.space, typed)
        row = np.ravel(sent)
        arrays = [row[f.columns].astype(f.space.dtype).reshape(f.shape) for f in self.leaves]
        # Discrete wants a scalar, and a Box of no dimensions wants an array.
        pairs = zip(self.leaves, arrays, strict=True)
        return nest(self.space, (array[()] if leaf.limits else array for leaf, array in pairs))


def _bounds(leaf: Leaf) -> tuple[Array, Array]:
    space = leaf.space
    if isinstance(space, Box):
        return _finite_or_infinite(space.low), _finite_or_infinite(space.high)
    assert leaf.limits is not None
    return leaf.limits


def _finite_or_infinite(bound: Array) -> Array:
    """A Box's bound, flat, with its stand-ins for infinity made infinite."""
    limit = np.iinfo(np.int32).max if bound.dtype == np.int32 else _UNBOUNDED
    flat = bound.astype(np.float64).ravel()
    return np.where(np.abs(flat) >= limit, np.copysign(np.inf, flat), flat)
