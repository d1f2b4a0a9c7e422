"""Estimates, intervals and tests on scores. All resampling is seeded.

A method's scores are `Strata`: an array of seeds' scores for each environment. The estimates are
those of Agarwal et al. (2021), "Deep RL at the Edge of the Statistical Precipice". Every
environment weighs the same, however many of its seeds finished.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

Scores = NDArray[np.float64]
Strata = Sequence[Scores]
Interval = tuple[float, float]

ALPHA = 0.05
FEWEST_SEEDS = 3  # for a verdict
_RESAMPLES = 10_000
_BAND_RESAMPLES = 500
_VALUES_AT_ONCE = 2_000_000


def normalise(cells: Sequence[Scores]) -> list[Scores]:
    """One environment's scores, with the lowest at 0 and the highest at 1, or all at 0.5."""
    low, high = min(map(np.min, cells), default=0), max(map(np.max, cells), default=0)
    low, high = (low, high) if low < high else (low - 1, high + 1)
    return [(scores - low) / (high - low) for scores in cells]


def mean(strata: Strata) -> float:
    return float(np.mean([scores.mean() for scores in strata]))


def iqm(strata: Strata) -> float:
    """The interquartile mean: the mean of the middle half of all scores."""
    return float(_iqm(*strata))


def _iqm(*strata: Scores, axis: Literal[-1] = -1) -> Scores:
    counts = [scores.shape[-1] for scores in strata]
    pooled = np.concatenate(strata, axis)
    if len(set(counts)) == 1:
        quarter = sum(counts) // 4
        return np.asarray(np.sort(pooled)[..., quarter : sum(counts) - quarter].mean(-1))
    order = pooled.argsort(axis)
    weights = np.repeat([1 / (count * len(counts)) for count in counts], counts)[order]
    cut = (sum(counts) // 4) / sum(counts)
    kept = np.diff(weights.cumsum(axis).clip(cut, 1 - cut), axis=axis, prepend=cut)
    return np.asarray((kept * np.take_along_axis(pooled, order, axis)).sum(axis) / (1 - 2 * cut))


def iqm_interval(strata: Strata) -> Interval | None:
    """The 95% percentile interval from resampling seeds within each environment."""
    if min(map(len, strata)) < 2:
        return None
    low, high = _bootstrap(strata, _RESAMPLES)
    return float(low), float(high)


def iqm_curve(curves: Scores) -> Scores:
    """`[seeds, points]` → `[points]`"""
    return _iqm(curves.T)


def iqm_band(curves: Scores) -> tuple[Scores, Scores]:
    """The two ends of the interval at each point."""
    return (curves[0], curves[0]) if len(curves) < 2 else _bootstrap([curves.T], _BAND_RESAMPLES)


def _bootstrap(strata: Strata, resamples: int) -> tuple[Scores, Scores]:
    low, high = stats.bootstrap(
        strata,
        _iqm,
        n_resamples=resamples,
        batch=max(1, _VALUES_AT_ONCE // sum(scores.size for scores in strata)),
        axis=-1,
        confidence_level=1 - ALPHA,
        method="percentile",
        rng=np.random.default_rng(0),
    ).confidence_interval
    return low, high


def probability_of_improvement(ours: Strata, theirs: Strata) -> float:
    """The chance that one of our seeds beats one of theirs on an environment. A tie is half."""
    chances = []
    for a, b in zip(ours, theirs, strict=True):
        b = np.sort(b)
        beaten = (np.searchsorted(b, a, "left") + np.searchsorted(b, a, "right")) / 2
        chances.append(beaten.mean() / len(b))
    return float(np.mean(chances))


def profile(strata: Strata, levels: Scores) -> Scores:
    """The share of runs that score above each level."""
    return np.asarray(np.mean([(scores[:, None] > levels).mean(0) for scores in strata], 0))


def difference_interval(ours: Strata, theirs: Strata, alpha: float) -> Interval | None:
    """Welch's interval on the difference of the means. A bootstrap's is too narrow on few seeds."""
    samples = [*ours, *theirs]
    if min(map(len, samples)) < 2:
        return None
    terms = np.array([scores.var(ddof=1) / len(scores) for scores in samples]) / len(ours) ** 2
    centre, variance = mean(ours) - mean(theirs), terms.sum()
    if not variance:
        return centre, centre
    freedom = 1 / ((terms / variance) ** 2 / [len(scores) - 1 for scores in samples]).sum()
    reach = -float(special.stdtrit(freedom, alpha / 2)) * math.sqrt(variance)
    return centre - reach, centre + reach


def chance_of_spread(methods: Sequence[Strata]) -> float:
    """How often dealing each environment's scores out anew spreads the means as far apart."""
    rng = np.random.default_rng(0)
    shuffles = max(2000, min(_RESAMPLES, _VALUES_AT_ONCE // sum(len(m[0]) for m in methods)))
    means = np.zeros((shuffles + 1, len(methods)))
    for env in zip(*methods, strict=True):
        counts = np.array([len(scores) for scores in env])
        pooled = np.concatenate(env)
        deals = np.tile(pooled - pooled.mean(), (shuffles + 1, 1))
        rng.permuted(deals[1:], axis=1, out=deals[1:])  # the first row is the deal that happened
        means += np.add.reduceat(deals, counts.cumsum() - counts, axis=1) / counts
    spread = means**2 @ [sum(map(len, method)) for method in methods]
    return float((spread >= spread[0] * (1 - 1e-9)).mean())


@dataclass(frozen=True)
class Contrast:
    """A method against the leader."""

    probability: float
    """Of improvement on the leader."""
    difference: float
    interval: Interval | None
    worse: bool


def contrasts(tables: Sequence[Sequence[Strata]]) -> list[list[Contrast]]:
    """Each table's other methods against its first, with a 5% risk of any false "worse" in all.

    The leader was picked for its scores, so every pair counts as a comparison (Bonferroni).
    """
    pairs = sum(math.comb(len(methods), 2) for methods in tables)
    compared = sum(len(methods) > 1 for methods in tables)
    return [_against_first(m, pairs, compared) if len(m) > 1 else [] for m in tables]


def _against_first(methods: Sequence[Strata], pairs: int, tables: int) -> list[Contrast]:
    leader, *others = methods
    intervals = [difference_interval(other, leader, ALPHA / pairs) for other in others]
    below = [
        interval is not None
        and interval[1] < 0
        and min(map(len, [*other, *leader])) >= FEWEST_SEEDS
        for other, interval in zip(others, intervals, strict=True)
    ]
    # Seeds that either solve a task or get nowhere fool Welch's interval: three of a kind look
    # precise. A permutation test holds whatever the distribution, but it can never reach 5% on
    # three seeds against three. Those split by luck 1 time in 32 at most, so one such pair is safe.
    lone_pair = pairs == 1 and len(leader[0]) == len(others[0][0]) == FEWEST_SEEDS
    real = any(below) and (lone_pair or chance_of_spread(methods) <= ALPHA / tables)
    return [
        Contrast(
            probability_of_improvement(other, leader),
            mean(other) - mean(leader),
            interval,
            real and is_below,
        )
        for other, interval, is_below in zip(others, intervals, below, strict=True)
    ]


def is_near(level: float, low: float, high: float) -> bool:
    """Whether a scale can take in this level, and still show what lies from `low` to `high`."""
    return level - high <= 2 * (high - low)
