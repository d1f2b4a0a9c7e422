from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FAN = 32  # a wide tree has few levels, and each level costs a few NumPy calls


class SumTree:
    """Finds leaves in proportion to their values."""

    def __init__(self, size: int) -> None:
        self._levels: list[NDArray[np.float64]] = []
        while not self._levels or size > 1:
            size = -(-size // _FAN)
            self._levels.append(np.zeros((size, _FAN)))
        self.leaves = self._levels[0].ravel()

    def set(self, indices: NDArray[Any], values: Any) -> None:
        """Sums are made anew, not adjusted, so they depend on the leaves alone."""
        self.leaves[indices] = values
        for below, above in pairwise(self._levels):
            indices = indices // _FAN
            indices = np.unique(indices) if len(indices) > len(below) else indices
            above.ravel()[indices] = below[indices].sum(1)

    def find(self, shares: NDArray[Any]) -> NDArray[Any]:
        """The leaf at which the running sum passes each share, from 0 to 1, of the total."""
        nodes, rows = np.zeros(len(shares), np.int64), np.arange(len(shares))
        for level in reversed(self._levels):
            children = level[nodes]
            ends = children.cumsum(1)
            # Staying short of the last end means that rounding never leads to an empty leaf.
            places = np.minimum(shares, 1 - 1e-12) * ends[:, -1]
            child = (ends <= places[:, None]).sum(1)
            shares = np.maximum(0, 1 - (ends[rows, child] - places) / children[rows, child])
            nodes = nodes * _FAN + child
        return nodes
