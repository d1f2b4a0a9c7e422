"""Seeds' curves on common steps, and when each seed solved its task."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgzoo.base.info import PREFIX, merit
from pgzoo.run_folder.series import EVALUATION, SECONDS, Series
from pgzoo.studies.report.records import Pool, Run
from pgzoo.studies.statistics import Scores

_MOST_POINTS = 60


class Curves(NamedTuple):
    steps: Scores
    values: Scores
    """`[seeds, points]`"""


def is_evaluated(pool: Pool) -> bool:
    """Whether its runs were scored as they trained."""
    return isinstance(pool.settings.get("eval_every"), int)


def evaluation_curves(pool: Pool, score: str | None) -> Curves | None:
    """At multiples of `--eval-every`, so at the same steps for every recipe.

    A run is scored after the update that is under way at such a step. Its last point is its score.
    """
    runs = [r for r in pool.runs if r.finished and merit(score, r.eval_return, r.info) is not None]
    if not runs:
        return None
    marks = _marks(pool, runs)
    return Curves(marks, np.array([_evaluations(run, marks, score) for run in runs]))


def logged_curves(runs: Sequence[Run], key: str) -> Curves | None:
    """A run that stopped early keeps its last value."""
    logs = [run.series[key] for run in runs if key in run.series and run.series[key].steps]
    if not logs:
        return None
    first, last = (max(log.steps[end] for log in logs) for end in (0, -1))
    steps = np.linspace(first, last, _MOST_POINTS)
    steps = np.array(logs[0].steps) if len(logs) == 1 else steps
    return Curves(steps, np.array([np.interp(steps, log.steps, log.values) for log in logs]))


def moments_of_solving(pool: Pool, level: float) -> list[tuple[float, float]]:
    """Steps and seconds at the first evaluation that reached the level, if the last one did too."""
    runs = [run for run in pool.runs if run.finished and run.eval_return is not None]
    marks, moments = _marks(pool, runs), []
    for run in runs:
        reached = _evaluations(run, marks, None) >= level
        seconds = _at(marks, run.series.get(SECONDS), run.seconds)
        first = reached.argmax()
        moments.append(
            (min(marks[first], run.steps), seconds[first]) if reached[-1] else (math.inf,) * 2
        )
    return [(float(steps), float(seconds)) for steps, seconds in moments]


def _marks(pool: Pool, runs: Sequence[Run]) -> Scores:
    last, every = max((run.steps for run in runs), default=1), pool.settings["eval_every"]
    first = 0 if any(r.series.get(EVALUATION, Series()).steps[:1] == [0] for r in runs) else every
    return np.append(np.arange(first, last, every, dtype=float), last)


def _evaluations(run: Run, marks: Scores, score: str | None) -> Scores:
    key = f"eval_{PREFIX}{score.removeprefix('-')}" if score else EVALUATION
    sign = -1 if score and score.startswith("-") else 1
    return sign * _at(
        marks, run.series.get(key), sign * (merit(score, run.eval_return, run.info) or 0)
    )


def _at(marks: Scores, series: Series | None, final: float) -> Scores:
    series = series or Series()
    values = np.append(series.values, final)[np.searchsorted(series.steps, marks)]
    values[-1] = final
    return values
