"""From raw observations to features. Its statistics are part of the agent's state."""

from collections.abc import Callable
from typing import cast

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from pgzoo.parts.leaves import Array
from pgzoo.parts.observations import ObservationLayout

_CLIP = 10.0

Exchange = Callable[[Tensor], Tensor]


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
    fewest_rows = 1
    """That the first call of `observe` should have."""
    on_cpu: tuple[str, ...] = ("count", "mean", "variance")

    def __init__(self, layout: ObservationLayout, standardise: bool) -> None:
        super().__init__()
        self._layout = layout
        self.continuous = size = layout.continuous
        self.standardise = standardise and size > 0
        self.value_dtype = torch.float64 if layout.wide else torch.float32
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.zeros(size, dtype=torch.float64))
        # Until it has seen data it gives 0, so that raw units never reach an untrained network.
        self.register_buffer("shift", torch.zeros(size, dtype=self.value_dtype))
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
        values = rest.view(self.value_dtype) if rest.shape[-1] else None
        return self.encode(row[..., : layout.pixels], values)

    def encode(self, pixels: Tensor | None, values: Tensor | None) -> Tensor:
        pieces = [] if pixels is None else [pixels.float().mul_(self.pixel_scale)]
        pieces += [] if values is None else [self._encode_values(values)]
        return torch.cat(pieces, -1) if len(pieces) > 1 else pieces[0]

    def _encode_values(self, row: Tensor) -> Tensor:
        box = row[..., : self.continuous] if self._has_discrete else row
        if self.standardise:
            box = self._limited((box - self.shift).mul_(self.scale).float())
        if not self._has_discrete:
            return box.float()
        hot = row.index_select(-1, self.hot_columns) == self.hot_values
        return torch.cat((box.float(), hot.float()), -1)

    def _limited(self, standardised: Tensor) -> Tensor:
        return standardised.clamp_(-_CLIP, _CLIP)

    @property
    def wants_rows(self) -> bool:
        return self.standardise

    def observe(self, rows: Array, exchange: Exchange | None = None) -> None:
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
