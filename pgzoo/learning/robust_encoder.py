"""Observation scaling that a rare reading cannot spoil.

Each feature's values are tallied in bands of their distance from one typical value, the origin.
The mean and the deviation are worked out afresh from the bands that are not far beyond most
values. So they are the usual ones on clean data, and no early glitch lasts.
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.tensors import quick_view
from pgzoo.learning.encoder import Exchange, ObservationEncoder
from pgzoo.parts.leaves import Array
from pgzoo.parts.observations import ObservationLayout

_BANDS = 64  # each is 4 times as far out as the last, and the first holds the origin itself
# By the exponent's bits in a float64. Only 0 and the denormals have none.
_BAND_OF_EXPONENT = np.r_[0, ((np.arange(1, 2048) - 1022 + _BANDS) >> 1).clip(1, _BANDS - 1)]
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
        def of_all(numbers: Array) -> Array:
            """Each rank's."""
            if exchange is None:
                return numbers[None]
            return exchange(torch.from_numpy(numbers.ravel())).numpy().reshape(-1, *numbers.shape)

        self._observe_pixels(rows, of_all)
        if not self.standardise:
            return
        # NumPy is the quicker with so few numbers.
        origin, bands, count = (each.numpy() for each in (self.origin, self.bands, self.count))
        values = self._layout.values(rows)[:, : self.continuous]
        if not count:
            origin[:] = of_all(np.sort(values, 0)[len(values) // 2].astype(np.float64))[0]
        bands += of_all(_tally(values - origin)).sum(0)
        count[()] = bands[0, :, 0].sum()
        self._settle(origin, bands)

    def _observe_pixels(self, rows: Array, of_all: Callable[[Array], Array]) -> None:
        """Small codes under a bound of 255 are scaled by the few bits that a usual frame needs."""
        for index, leaf in enumerate(self._images):
            usual = float(np.median(rows[:, leaf.columns].max(1)))
            bits = int(of_all(np.array([usual])).max()).bit_length()
            if (peak := min(2**bits - 1, self._declared[index])) > self.peaks[index]:
                self.peaks[index], self.pixel_scale[leaf.columns] = peak, 1 / peak

    def _settle(self, origin: Array, bands: Array) -> None:
        others = bands[0, 1:].cumsum(0)
        last = (others < _MOST * others[-1]).sum(0) + 2
        count, total, squares = (bands * (np.arange(_BANDS)[:, None] <= last)).sum(1)
        offset = total / count
        mean, variance = origin + offset, np.maximum(0, squares / count - offset**2)
        moving = np.maximum(1, count - bands[0, 0]) / count
        spread = np.sqrt(variance * np.maximum(1, 1 / (_RARE_VALUE**2 * moving)))
        # The floor follows the mean, as rounding does: tiny units scale like large ones.
        floor = (1e-13 if self._layout.wide else 1e-6) * np.abs(mean) + 1e-20
        results = mean, mean, variance, 1 / (spread + floor)
        for buffer, result in zip(
            (self.mean, self.shift, self.variance, self.scale), results, strict=True
        ):
            quick_view(buffer)[:] = result if buffer.is_cpu else torch.from_numpy(result)


def _tally(distances: Array) -> Array:
    size = distances.shape[1]
    flat = distances.ravel().clip(-1e100, 1e100)  # so that squares stay finite
    cells = _BAND_OF_EXPONENT[flat.view(np.int64) >> 52 & 0x7FF] * size
    cells += np.tile(np.arange(size), len(distances))
    sums = [np.bincount(cells, each, _BANDS * size) for each in (None, flat, flat * flat)]
    return np.reshape(sums, (3, _BANDS, size))
