"""Observation scaling that a rare reading cannot spoil.

Each feature's values are tallied in bands of their distance from one typical value, the origin.
The mean and the deviation are worked out afresh from the bands that are not far beyond most
values. So they are the usual ones on clean data, and no early glitch lasts.
"""

import math

import numpy as np
import torch
from torch import Tensor

from pgzoo.learning.encoder import Exchange, ObservationEncoder
from pgzoo.parts.leaves import Array
from pgzoo.parts.observations import ObservationLayout

_BANDS = 64  # each is 4 times as far out as the last, and the first holds the origin itself
_MOST = 0.8  # of the other values. The band that reaches this share is kept, and one more.
_RARE_VALUE = 3.0  # deviations, at which the values of a feature that is mostly constant are put
_KNEE = 5.0  # deviations. Beyond it features grow as a logarithm, until they are twice as large.


class RobustEncoder(ObservationEncoder):
    origin: Tensor
    bands: Tensor
    peaks: Tensor
    on_cpu = (*ObservationEncoder.on_cpu, "origin", "bands", "peaks")
    fewest_rows = 16

    def __init__(self, layout: ObservationLayout, standardise: bool) -> None:
        super().__init__(layout, standardise)
        size = self.continuous * standardise
        self.register_buffer("origin", torch.zeros(size, dtype=torch.float64))
        # In each band of each feature: the count, the sum and the sum of squares of the distances.
        self.register_buffer("bands", torch.zeros(3, _BANDS, size, dtype=torch.float64))
        self._images = layout.images if standardise else []
        self._declared = [round(1 / float(self.pixel_scale[leaf.start])) for leaf in self._images]
        self.register_buffer("peaks", torch.zeros(len(self._images), dtype=torch.int64))
        self.register_buffer("pixel_scale", self.pixel_scale)  # now it is learned, and so saved

    def _limited(self, standardised: Tensor) -> Tensor:
        near = standardised.clamp(-_KNEE, _KNEE)
        excess = (standardised - near).abs().clamp_(max=math.expm1(_KNEE))
        return torch.addcmul(near, near, excess.log1p_(), value=1 / _KNEE)

    @property
    def wants_rows(self) -> bool:
        return self.standardise or self.peaks.tolist() != self._declared

    def observe(self, rows: Array, exchange: Exchange | None = None) -> None:
        exchange = exchange or (lambda numbers: numbers[None])
        self._observe_pixels(rows, exchange)
        if not self.standardise:
            return
        values = self._layout.values(rows)[:, : self.continuous]
        if not self.count:
            middle = np.sort(values, 0)[len(values) // 2].astype(np.float64)
            self.origin.copy_(exchange(torch.from_numpy(middle))[0])
        tally = torch.from_numpy(_tally(values - self.origin.numpy()))
        self.bands += exchange(tally.flatten()).sum(0).view_as(tally)
        self.count.copy_(self.bands[0, :, 0].sum())
        self._settle()

    def _observe_pixels(self, rows: Array, exchange: Exchange) -> None:
        """Small codes under a bound of 255 are scaled by the few bits that a usual frame needs."""
        for index, leaf in enumerate(self._images):
            usual = float(np.median(rows[:, leaf.columns].max(1)))
            bits = int(exchange(torch.tensor([usual])).max()).bit_length()
            if (peak := min(2**bits - 1, self._declared[index])) > self.peaks[index]:
                self.peaks[index], self.pixel_scale[leaf.columns] = peak, 1 / peak

    def _settle(self) -> None:
        bands = self.bands.numpy()
        others = bands[0, 1:].cumsum(0)
        last = (others < _MOST * others[-1]).sum(0) + 2
        count, total, squares = (bands * (np.arange(_BANDS)[:, None] <= last)).sum(1)
        offset = total / count
        mean, variance = self.origin.numpy() + offset, np.maximum(0, squares / count - offset**2)
        moving = np.maximum(1, count - bands[0, 0]) / count
        spread = np.sqrt(variance * np.maximum(1, 1 / (_RARE_VALUE**2 * moving)))
        # The floor follows the mean, as rounding does: tiny units scale like large ones.
        floor = (1e-13 if self._layout.wide else 1e-6) * np.abs(mean) + 1e-20
        results = mean, mean, variance, 1 / (spread + floor)
        for buffer, result in zip(
            (self.mean, self.shift, self.variance, self.scale), results, strict=True
        ):
            buffer.copy_(torch.from_numpy(result))


def _tally(distances: Array) -> Array:
    size = distances.shape[1]
    distances = distances.clip(-1e100, 1e100)  # so that squares stay finite
    bands = ((np.frexp(distances)[1] + _BANDS) >> 1).clip(1, _BANDS - 1) * (distances != 0)
    cells, flat = (bands * size + np.arange(size)).ravel(), distances.ravel()
    sums = [np.bincount(cells, each, _BANDS * size) for each in (None, flat, flat * flat)]
    return np.reshape(sums, (3, _BANDS, size))
