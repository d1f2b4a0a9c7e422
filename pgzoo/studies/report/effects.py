"""How much each factor of a grid matters, from the cells that differ in that factor alone."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from pgzoo.base.names import dashed
from pgzoo.base.specs import KINDS
from pgzoo.studies import statistics
from pgzoo.studies.grid.labels import differences, plain_word
from pgzoo.studies.report.leaderboard import Row

UNUSED = "-"


@dataclass
class Level:
    value: str
    mean: float
    """Of the scores, averaged over the other factors."""
    low: float | None = None
    high: float | None = None
    """The ends of the mean's 95% interval."""
    difference: float | None = None
    """From the base level, which has none."""
    difference_low: float | None = None
    difference_high: float | None = None
    is_clear: bool = False
    """Whether that interval leaves out 0, and a permutation test agrees."""


@dataclass
class Effect:
    factor: str
    base: str
    """The reference's level, or else the best."""
    levels: list[Level]
    spread: float
    """From the worst level's mean to the best's."""
    is_numeric: bool


def factors_of(rows: Sequence[Row]) -> dict[str, list[str]]:
    """Each row's level of every setting that the labels name. What is left of them is one more."""
    words = [row.label.split() for row in rows]
    factors = {}
    for name, values in differences([row.settings for row in rows]).items():
        found = [_word_for(name, *pair) for pair in zip(values, words, strict=True)]
        is_named = all(word or value == UNUSED for word, value in zip(found, values, strict=True))
        if is_named and name != "algo":
            factors[dashed(name)] = [word.split("=", 1)[-1] or UNUSED for word in found]
            for word, own in zip(found, words, strict=True):
                own[:] = [each for each in own if each != word]
    rest = [" ".join(own) for own in words]
    is_algo = rest == [row.settings.get("algo") for row in rows]
    return ({"algo" if is_algo else "variant": rest} if len({*rest}) > 1 else {}) | factors


def effects_in(rows: Sequence[Row], reference: Row | None) -> list[Effect]:
    """The largest first. Intervals on differences hold together, at 95%."""
    factors = factors_of(rows)
    tables = {name: table for name in factors if len(table := _matched(rows, factors, name)) > 1}
    if len(factors) < 2 and not any(map(_are_numbers, tables.values())):
        return []  # the ranking says it all
    alpha = statistics.ALPHA / max(1, sum(math.comb(len(each), 2) for each in tables.values()))
    effects = []
    for name, table in tables.items():
        means = {value: statistics.mean(strata) for value, strata in table.items()}
        own = [value for row, value in zip(rows, factors[name], strict=True) if row is reference]
        base = next((value for value in own if value in table), max(means, key=means.__getitem__))
        levels = []
        for value, strata in table.items():
            levels.append(level := Level(value, means[value]))
            level.low, level.high = statistics.mean_interval(strata) or (None, None)
            if value != base:
                interval = statistics.difference_interval(strata, table[base], alpha)
                level.difference = means[value] - means[base]
                level.difference_low, level.difference_high = interval or (None, None)
                if interval and interval[0] * interval[1] > 0:
                    level.is_clear = _differ(strata, table[base])
        spread = max(means.values()) - min(means.values())
        effects.append(Effect(name, base, levels, spread, _are_numbers(table)))
    return sorted(effects, key=lambda effect: -effect.spread)


def _differ(*pair: statistics.Strata) -> bool:
    is_exempt = len(pair[0]) == 1 and statistics.are_three_each(*pair)
    return is_exempt or statistics.chance_of_spread(pair) <= statistics.ALPHA


def _word_for(name: str, value: str, words: Sequence[str]) -> str:
    """A part's name stands alone in a label, after the algorithm's."""
    wanted = plain_word(f"{dashed(name)}={value}")
    is_part = dashed(name) in KINDS
    return next((w for w in words[1:] if plain_word(w) == wanted or (is_part and w == value)), "")


def _matched(
    rows: Sequence[Row], factors: dict[str, list[str]], name: str
) -> dict[str, statistics.Strata]:
    """By level: the scores at each choice of the other factors that has every level."""
    others = [values for other, values in factors.items() if other != name]
    groups: dict[tuple[str, ...], dict[str, statistics.Scores]] = {}
    for row, value, *rest in zip(rows, factors[name], *others, strict=True):
        if value != UNUSED:
            groups.setdefault(tuple(rest), {})[value] = np.array(row.scores)
    values = {value for group in groups.values() for value in group}
    whole = [group for group in groups.values() if len(group) == len(values)]
    ordered = sorted(values, key=float) if _are_numbers(values) else sorted(values)
    return {value: [group[value] for group in whole] for value in ordered} if whole else {}


def _are_numbers(values: Iterable[str]) -> bool:
    return all(re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", value) for value in values)
