"""Between the environment's units and the agent's. These are part of the agent's state."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import cast

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from pgzoo.base.tensors import quick_view
from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.leaves import Array
from pgzoo.parts.observations import ObservationLayout

_CLIP = 10.0
_LARGEST_EXACT = 2.0**53


class ObservationEncoder(nn.Module):
    """Raw rows `[…, width]` → features: pixels in 0 to 1, Boxes standardised, the rest one-hot."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    shift: Tensor
    scale: Tensor
    hot_columns: Tensor
    hot_values: Tensor
    pixel_scale: Tensor
    on_cpu = ("count", "mean", "variance")

    def __init__(self, layout: ObservationLayout, standardise: bool) -> None:
        super().__init__()
        self._layout = layout
        self.continuous = size = layout.continuous
        self.standardise = standardise and size > 0
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.zeros(size, dtype=torch.float64))
        # Until it has seen data it gives 0, so that raw units never reach an untrained network.
        self.register_buffer("shift", torch.zeros(size))
        self.register_buffer("scale", torch.zeros(size))
        hot = [
            (column, value)
            for leaf in layout.discrete
            if leaf.limits
            for column, (low, high) in enumerate(zip(*leaf.limits, strict=True), leaf.start)
            for value in range(low, high + 1)
        ]
        if layout.mask is not None:
            hot += [(layout.mask.start + choice, 1) for choice in range(layout.mask_size)]
        self._has_discrete = bool(hot)
        columns, values = torch.tensor(hot, dtype=torch.int64).view(-1, 2).T.contiguous()
        self.register_buffer("hot_columns", columns, persistent=False)
        self.register_buffer("hot_values", values.float(), persistent=False)
        brightest = torch.ones(layout.pixels)
        for leaf in layout.images:
            brightest[leaf.columns] = max(1, int(cast(Box, leaf.space).high.max()))
        self.register_buffer("pixel_scale", 1 / brightest, persistent=False)

    def forward(self, row: Tensor) -> Tensor:
        layout = self._layout
        if not layout.pixels:
            return self._encode_values(row)
        rest = row[..., layout.values_start :]
        values = rest.view(torch.float32) if rest.shape[-1] else None
        return self.encode(row[..., : layout.pixels], values)

    def encode(self, pixels: Tensor | None, values: Tensor | None) -> Tensor:
        pieces = [] if pixels is None else [pixels.float().mul_(self.pixel_scale)]
        pieces += [] if values is None else [self._encode_values(values)]
        return torch.cat(pieces, -1) if len(pieces) > 1 else pieces[0]

    def _encode_values(self, row: Tensor) -> Tensor:
        box = row[..., : self.continuous] if self._has_discrete else row
        if self.standardise:
            box = (box - self.shift).mul_(self.scale).clamp_(-_CLIP, _CLIP)
        if not self._has_discrete:
            return box.float()
        hot = row.index_select(-1, self.hot_columns) == self.hot_values
        return torch.cat((box.float(), hot.float()), -1)

    def observe(self, rows: Array, exchange: Callable[[Tensor], Tensor] | None = None) -> None:
        """Merge raw rows `[N, width]` into the running statistics, with other ranks' if any."""
        boxes = self._layout.values(rows)[:, : self.continuous]
        values = torch.from_numpy(boxes.astype(np.float64))
        mean = values.mean(0)
        variance = (values - mean).square_().mean(0)
        if exchange is None:
            self._merge(len(rows), mean, variance)
        else:
            for each in exchange(torch.cat((mean.new_tensor([len(rows)]), mean, variance))):
                self._merge(int(each[0]), *each[1:].chunk(2))

    def _merge(self, count: int, batch_mean: Tensor, batch_variance: Tensor) -> None:
        """Weighted means of old and new values stay sensible when two workers write at once."""
        weight = min(1.0, count / float(self.count.add_(count)))
        spread = batch_variance + (1 - weight) * (batch_mean - self.mean).square()
        mean = (1 - weight) * self.mean + weight * batch_mean
        variance = (1 - weight) * self.variance + weight * spread
        self.mean.copy_(mean)
        self.variance.copy_(variance)
        self.shift.copy_(mean)
        # The floor follows the mean, as float32's rounding does: tiny units scale like large ones.
        self.scale.copy_(1 / (variance.sqrt() + 1e-6 * mean.abs() + 1e-20))


class RewardScaler(nn.Module):
    """Divides rewards by the root mean square of the discounted return.

    Values then stay near 1. The deviation would not do: it is 0 when all returns are equal.
    """

    totals: Tensor
    on_cpu = ("totals",)

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("totals", torch.zeros(2, dtype=torch.float64))
        self.factor = torch.ones(())
        self.register_load_state_dict_post_hook(RewardScaler._restore_factor)  # type: ignore[no-untyped-call]

    def _restore_factor(self, _: object) -> None:
        squares, steps = self.totals.tolist()
        self.factor.fill_(math.sqrt(steps / squares) if squares > 0 else 1)

    def observe(self, sum_of_squares: float, count: int) -> None:
        totals, factor = self._arrays
        squares, steps = totals.tolist()
        totals[0], totals[1] = squares, steps = squares + sum_of_squares, steps + count
        if squares > 0:
            factor[()] = math.sqrt(steps / squares)

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        """NumPy is quicker with single numbers. By the first call, the tensors have their home."""
        return self.totals.numpy(), quick_view(self.factor)

    def forward(self, reward: Tensor) -> Tensor:
        return reward * self.factor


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
