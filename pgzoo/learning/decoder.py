"""From the policy's units to the environment's actions."""

import numpy as np
import torch
from torch import Tensor, nn

from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.leaves import Array

_LARGEST_EXACT = 2.0**53


class ActionDecoder(nn.Module):
    """Actions `[N, size]` in the policy's units → `[N, *shape]`, inside the environment's space."""

    low: Tensor
    high: Tensor
    centre: Tensor
    reach: Tensor
    whole: Tensor

    def __init__(self, layout: ActionLayout) -> None:
        super().__init__()
        self._shape = (-1, *layout.shape)
        self._dtype = torch.from_numpy(np.zeros(0, layout.dtype)).dtype
        self._discrete = layout.discrete
        self._from_zero = not layout.low.any()
        largest = _largest_whole_numbers(layout)
        self._rounded = bool(np.isfinite(largest[len(layout.counts) :]).any())
        self.register_buffer("whole", torch.tensor(np.isfinite(largest)), persistent=False)
        constants = {"low": layout.low} if layout.discrete else _box_constants(layout, largest)
        exact = torch.float32 if self._dtype == torch.float32 else torch.float64
        for name, values in constants.items():
            tensor = torch.tensor(values, dtype=torch.int64 if layout.discrete else exact)
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, action: Tensor) -> Tensor:
        if not self._discrete:
            action = torch.addcmul(self.centre, action, self.reach)
            action = action.round().where(self.whole, action) if self._rounded else action
            action = action.clamp_(self.low, self.high)
        elif not self._from_zero:
            action = action + self.low
        return action.to(self._dtype).view(self._shape)

    def undone(self, sent: Tensor) -> Tensor:
        """Flat actions `[N, size]` of the environment → the policy's units."""
        if self._discrete:
            return sent.long() - self.low
        return ((sent - self.centre) / self.reach).nan_to_num().float()


def _largest_whole_numbers(layout: ActionLayout) -> Array:
    """For each element, what its integer dtype holds exactly; infinity if it is a float."""
    largest = np.full(layout.size, np.inf)
    for leaf in layout.leaves:
        if (dtype := np.dtype(leaf.space.dtype)).kind != "f":
            largest[leaf.columns] = min(_LARGEST_EXACT, 2.0 ** (8 * dtype.itemsize - 1) - 1)
    return largest


def _box_constants(layout: ActionLayout, largest: Array) -> dict[str, Array]:
    low, high = layout.low, layout.high
    bounded = [False] * len(layout.counts) + layout.bounded
    with np.errstate(invalid="ignore"):
        # With one bound, start a unit inside it. With none, start at 0.
        inside = np.where(np.isfinite(low), low + 1, np.where(np.isfinite(high), high - 1, 0))
        centre = np.where(bounded, (low + high) / 2, inside)
    centre[: len(layout.counts)] = low[: len(layout.counts)]  # an index counts from the first value
    # Half a unit more gives the end values of an integer Box as wide a share as the rest.
    reach = np.where(bounded, (high - low) / 2 + 0.5 * np.isfinite(largest), 1)
    low, high = np.where(np.isinf(low), -largest, low), np.where(np.isinf(high), largest, high)
    return {"low": low, "high": high, "centre": centre, "reach": reach}
