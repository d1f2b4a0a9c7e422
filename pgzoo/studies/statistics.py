"""Estimates, intervals and tests on scores. All resampling is seeded.

A method's scores are `Strata`: an array of seeds' scores for each environment. The estimates are
those of Agarwal et al. (2021), "Deep RL at the Edge of the Statistical Precipice". Every
environment weighs the same, however many of its seeds finished.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import special

Scores = NDArray[np.float64]
Strata = Sequence[Scores]
Interval = tuple[float, float]

ALPHA = 0.05
FEWEST_SEEDS = 3  # for a verdict
_RESAMPLES = 10_000
_BAND_RESAMPLES = 500
_VALUES_AT_ONCE = 2_000_000
_LARGEST_SUBSET = 30  # methods
_SURELY = 1e-5  # an approximate chance below this needs no exact test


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
    """The percentile interval. SciPy's is the same, but takes half a second to import."""
    rng, batch = np.random.default_rng(0), max(1, _VALUES_AT_ONCE // sum(s.size for s in strata))
    found = []
    for done in range(0, resamples, batch):
        count = min(batch, resamples - done)
        picks = [rng.integers(s.shape[-1], size=(count, s.shape[-1])) for s in strata]
        found.append(_iqm(*(s[..., pick] for s, pick in zip(strata, picks, strict=True))))
    low, high = np.quantile(np.concatenate(found, -1), [ALPHA / 2, 1 - ALPHA / 2], axis=-1)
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


def mean_interval(strata: Strata) -> Interval | None:
    return difference_interval(strata, [np.zeros(2)] * len(strata), ALPHA)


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


def are_three_each(*methods: Strata) -> bool:
    """A permutation test can never reach 5% on three seeds against three, so they go without.

    Those split by luck 1 time in 32 at most, and Welch's interval finds whether they are split.
    """
    return {len(scores) for strata in methods for scores in strata} == {FEWEST_SEEDS}


def seeds_needed(tables: int) -> int:
    """The fewest with which two methods on one environment can differ, in a report of this size."""
    enough = (n for n in itertools.count(1) if 2 / math.comb(2 * n, n) <= ALPHA / tables)
    return next(enough) if tables > 1 else FEWEST_SEEDS


@dataclass(frozen=True)
class Contrast:
    """A method against the first."""

    probability: float
    """Of improvement on the first."""
    difference: float
    interval: Interval | None
    differs: bool

    @property
    def worse(self) -> bool:
        return self.differs and self.difference < 0


def contrasts(tables: Sequence[Sequence[Strata]], named: bool = False) -> list[list[Contrast]]:
    """Each table's other methods against its first, with a 5% risk of any false "worse" in all.

    A leader was picked for its scores, so every pair counts as a comparison (Bonferroni). If the
    first was `named` instead, only its own pairs do.
    """
    pairs = sum(max(0, len(m) - 1) if named else math.comb(len(m), 2) for m in tables)
    compared = sum(len(methods) > 1 for methods in tables)
    return [_against_first(m, pairs, compared) if len(m) > 1 else [] for m in tables]


def _against_first(methods: Sequence[Strata], pairs: int, tables: int) -> list[Contrast]:
    leader, *others = methods
    intervals = [difference_interval(other, leader, ALPHA / pairs) for other in others]
    subsets = _Subsets(methods, ALPHA / tables)
    return [
        Contrast(
            probability_of_improvement(other, leader),
            mean(other) - mean(leader),
            interval,
            interval is not None
            and not interval[0] <= 0 <= interval[1]
            and min(map(len, [*other, *leader])) >= FEWEST_SEEDS
            and subsets.all_differ(index),
        )
        for index, (other, interval) in enumerate(zip(others, intervals, strict=True), 1)
    ]


class _Subsets:
    """Closed testing: two methods differ only if no set that holds both could be of equals.

    Seeds that either solve a task or get nowhere fool Welch's interval: three of a kind look
    precise. A permutation test holds whatever the distribution. There are too many sets to test,
    so the likeliest to pass for equals is found greedily, by that test's χ² approximation.
    """

    def __init__(self, methods: Sequence[Strata], alpha: float) -> None:
        self._methods, self._alpha = methods, alpha
        centres = [np.concatenate(env).mean() for env in zip(*methods, strict=True)]
        gaps = [[scores - c for scores, c in zip(each, centres, strict=True)] for each in methods]
        self._means, self._sizes = (
            np.array([*map(mean, gaps)]),
            np.array([np.mean([*map(len, m)]) for m in gaps]),
        )
        # Of each method on each environment: the count, the sum and the sum of squares.
        self._sums = np.array([[[len(g), g.sum(), g @ g] for g in each] for each in gaps])

    def all_differ(self, other: int) -> bool:
        """Of the sets that hold the first method and this one."""
        chosen, likeliest = [0, other], (0.0, [0, other])
        while len(chosen) < min(len(self._methods), _LARGEST_SUBSET):
            chances = self._chances_with_one_more(chosen)
            chosen = [*chosen, int(chances.argmax())]
            likeliest = max(likeliest, (chances.max(), chosen))
        is_exempt = self._alpha == ALPHA and are_three_each(self._methods[0], self._methods[other])
        pair = is_exempt or self._differ([0, other])
        return pair and (likeliest[0] < _SURELY or self._differ(likeliest[1]))

    def _differ(self, chosen: list[int]) -> bool:
        return chance_of_spread([self._methods[index] for index in chosen]) <= self._alpha

    def _chances_with_one_more(self, chosen: list[int]) -> Scores:
        count, total, squares = np.moveaxis(self._sums[chosen].sum(0) + self._sums, -1, 0)
        variance = ((squares - total**2 / count) / (count - 1)).mean(-1) / count.shape[-1]
        terms = self._sizes * self._means ** np.arange(3)[:, None]
        weight, first, second = terms[:, chosen].sum(1)[:, None] + terms
        chances = special.chdtrc(len(chosen), np.maximum(0, second - first**2 / weight) / variance)
        chances[chosen] = -1
        return np.asarray(chances)


def is_near(level: float, low: float, high: float) -> bool:
    """Whether a scale can take in this level, and still show what lies from `low` to `high`."""
    return level - high <= 2 * (high - low)
