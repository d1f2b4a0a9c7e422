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

    A run is scored after the update that is under way at such a step. If that ends beyond the next
    one, the point keeps the run's last score, or is left out. The last point is the final score.
    """
    runs = [r for r in pool.runs if r.finished and merit(score, r.eval_return, r.info) is not None]
    if not runs:
        return None
    marks = _marks(pool, runs)
    values = np.array([_at(marks, _evaluations(run, score)) for run in runs])
    known = ~np.isnan(values).any(0)
    return Curves(marks[known], values[:, known])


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
    moments = []
    for run in (run for run in pool.runs if run.finished and run.eval_return is not None):
        scored, clock = _evaluations(run, None), run.series.get(SECONDS, Series())
        steps = scored.steps[np.argmax(np.array(scored.values) >= level)]
        seconds = np.interp(steps, [*clock.steps, run.steps], [*clock.values, run.seconds])
        is_solved = scored.values[-1] >= level
        moments.append((float(steps), float(seconds)) if is_solved else (math.inf, math.inf))
    return moments


def _marks(pool: Pool, runs: Sequence[Run]) -> Scores:
    last, every = max((run.steps for run in runs), default=1), pool.settings["eval_every"]
    first = 0 if any(r.series.get(EVALUATION, Series()).steps[:1] == [0] for r in runs) else every
    return np.append(np.arange(first, last, every, dtype=float), last)


def _evaluations(run: Run, score: str | None) -> Series:
    """With the final score last."""
    key = f"eval_{PREFIX}{score.removeprefix('-')}" if score else EVALUATION
    sign = -1 if score and score.startswith("-") else 1
    logged = run.series.get(key, Series())
    final = merit(score, run.eval_return, run.info) or 0
    return Series([*logged.steps, run.steps], [*(sign * each for each in logged.values), final])


def _at(marks: Scores, scored: Series) -> Scores:
    """The first score before the following mark, or else the latest earlier one, or NaN."""
    index = np.searchsorted(scored.steps, marks)
    is_timely = np.append(scored.steps, math.inf)[index] < np.append(marks[1:], math.inf)
    values: Scores = np.append(scored.values, math.nan)[index - ~is_timely]
    values[-1] = scored.values[-1]
    return values
