"""The variance, bias and direction of gradient estimates, with their intervals.

Estimates are summed in blocks as they come, so memory does not grow with their number.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Array = NDArray[np.float64]

BLOCKS = 20
_T = float(stdtrit(BLOCKS - 1, 0.975))


class Estimate(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def clip(self, low: float, high: float = np.inf) -> Estimate:
        return Estimate(*(min(max(each, low), high) for each in self))


@dataclass(frozen=True)
class Moments:
    """Each field has a row for all the estimates, then one without each block, for a jackknife."""

    mean: Array
    direction: Array
    """The mean of the estimates scaled to length 1."""
    variance: Array
    """Of one estimate, summed over the parameters."""
    noise: Array
    """The variance of `mean`, by which its squared length is too large on average."""


class Sums:
    def __init__(self, size: int) -> None:
        self._counts, self._squares = np.zeros(BLOCKS), np.zeros(BLOCKS)
        self._totals, self._directions = np.zeros((BLOCKS, size)), np.zeros((BLOCKS, size))

    def add(self, gradient: Array) -> None:
        block, square = self._counts.argmin(), _dot(gradient, gradient)
        self._counts[block] += 1
        self._squares[block] += square
        self._totals[block] += gradient
        self._directions[block] += gradient / (np.sqrt(square) or 1)

    def moments(self) -> Moments:
        count, squares, total, directions = (
            np.concatenate([whole := blocks.sum(0, keepdims=True), whole - blocks])
            for blocks in (self._counts, self._squares, self._totals, self._directions)
        )
        mean = total / count[:, None]
        variance = (squares - count * _dot(mean, mean)) / (count - 1)
        return Moments(mean, directions / count[:, None], variance, variance / count)


def variance(moments: Moments) -> Estimate:
    return _jackknife(moments.variance).clip(0)


def length(moments: Moments) -> Estimate:
    """Of the expected gradient."""
    return _length(moments.mean[0], moments.noise[0])


def bias(moments: Moments, reference: Moments) -> Estimate:
    """The distance between the expected gradients. The two must come from separate batches."""
    return _length(moments.mean[0] - reference.mean[0], moments.noise[0] + reference.noise[0])


def cosine(moments: Moments, reference: Moments) -> Estimate:
    """The mean cosine between one estimate and the reference."""
    lengths = np.sqrt(_dot(reference.mean, reference.mean))
    return _jackknife(_dot(moments.direction, reference.mean) / lengths.clip(1e-300)).clip(-1, 1)


def _jackknife(values: Array) -> Estimate:
    error = np.sqrt((BLOCKS - 1) * values[1:].var())
    value, reach = float(values[0]), _T * float(error)
    return Estimate(value, value - reach, value + reach)


def _length(vector: Array, noise: float) -> Estimate:
    """Noise lengthens a vector, so its share is taken off. A jackknife fails near length 0.

    The true length differs by no more than the error's, which is longest, for its variance, when
    it all lies in one direction. So the interval errs on the wide side.
    """
    square, noise = float(_dot(vector, vector)), max(float(noise), 0)
    seen, reach = square**0.5, _T * noise**0.5
    return Estimate(max(square - noise, 0) ** 0.5, seen - reach, seen + reach).clip(0)


def _dot(a: Array, b: Array) -> Array:
    return np.asarray(np.einsum("...i,...i", a, b))
