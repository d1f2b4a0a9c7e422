"""Between the environment's units and the agent's. These are part of the agent's state."""

import math
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from pgzoo.envs.spaces import ActionLayout, Array, ObservationLayout

_CLIP = 10.0
_LARGEST_EXACT = 2.0**53


class ObservationEncoder(nn.Module):
    """Raw rows `[…, width]` → features: Box values standardised, discrete values one-hot."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    shift: Tensor
    scale: Tensor
    hot_columns: Tensor
    hot_values: Tensor

    def __init__(self, layout: ObservationLayout, standardise: bool) -> None:
        super().__init__()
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
            for leaf in layout.leaves
            if leaf.limits
            for column, (low, high) in enumerate(zip(*leaf.limits, strict=True), leaf.columns.start)
            for value in range(low, high + 1)
        ]
        self._has_discrete = bool(hot)
        columns, values = torch.tensor(hot, dtype=torch.int64).view(-1, 2).T.contiguous()
        self.register_buffer("hot_columns", columns, persistent=False)
        self.register_buffer("hot_values", values.float(), persistent=False)

    def forward(self, row: Tensor) -> Tensor:
        box = row[..., : self.continuous] if self._has_discrete else row
        if self.standardise:
            box = (box - self.shift).mul_(self.scale).clamp_(-_CLIP, _CLIP)
        if not self._has_discrete:
            return box.float()
        hot = row.index_select(-1, self.hot_columns) == self.hot_values
        return torch.cat((box.float(), hot.float()), -1)

    def observe(self, rows: Array) -> None:
        """Merge raw rows `[N, width]` into the running statistics.

        Each result is a weighted mean of an old and a new value, so that it stays sensible when
        two workers write at once.
        """
        values = torch.from_numpy(rows[:, : self.continuous].astype(np.float64))
        batch_mean = values.mean(0)
        batch_variance = (values - batch_mean).square_().mean(0)
        weight = min(1.0, len(rows) / float(self.count.add_(len(rows))))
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

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("totals", torch.zeros(2, dtype=torch.float64))
        self.factor = torch.ones(())

    def observe(self, sum_of_squares: float, count: int) -> None:
        totals, factor = self._arrays
        squares, steps = totals.tolist()
        totals[0], totals[1] = squares, steps = squares + sum_of_squares, steps + count
        if squares > 0:
            factor[()] = math.sqrt(steps / squares)

    @cached_property
    def _arrays(self) -> tuple[Array, Array]:
        """NumPy is quicker with single numbers. By the first call, the tensors have their home."""
        return self.totals.numpy(), self.factor.numpy()

    def forward(self, reward: Tensor) -> Tensor:
        return reward * self.factor


class ActionDecoder(nn.Module):
    """Actions `[N, size]` in the policy's units → `[N, *shape]`, inside the environment's space."""

    low: Tensor
    high: Tensor
    centre: Tensor
    reach: Tensor

    def __init__(self, layout: ActionLayout) -> None:
        super().__init__()
        self._shape = (-1, *(layout.space.shape or ()))
        self._dtype = torch.from_numpy(np.zeros(0, layout.space.dtype)).dtype
        self._discrete = layout.discrete
        self._from_zero = not layout.low.any()
        self._rounded = not self._dtype.is_floating_point
        constants = {"low": layout.low} if layout.discrete else self._box_constants(layout)
        exact = torch.float32 if self._dtype == torch.float32 else torch.float64
        for name, values in constants.items():
            tensor = torch.tensor(values, dtype=torch.int64 if layout.discrete else exact)
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, action: Tensor) -> Tensor:
        if not self._discrete:
            action = torch.addcmul(self.centre, action, self.reach)
            action = (action.round_() if self._rounded else action).clamp_(self.low, self.high)
        elif not self._from_zero:
            action = action + self.low
        return action.to(self._dtype).view(self._shape)

    def _box_constants(self, layout: ActionLayout) -> dict[str, Array]:
        low, high, bounded = layout.low, layout.high, layout.bounded
        with np.errstate(invalid="ignore"):
            # With one bound, start a unit inside it. With none, start at 0.
            inside = np.where(np.isfinite(low), low + 1, np.where(np.isfinite(high), high - 1, 0))
            centre = np.where(bounded, (low + high) / 2, inside)
        # Half a unit more gives the end values of an integer Box as wide a share as the rest.
        reach = np.where(bounded, (high - low) / 2 + 0.5 * self._rounded, 1)
        if self._rounded:
            largest = min(_LARGEST_EXACT, 2.0 ** (8 * self._dtype.itemsize - 1) - 1)
            low, high = (np.nan_to_num(x, posinf=largest, neginf=-largest) for x in (low, high))
        return {"low": low, "high": high, "centre": centre, "reach": reach}
