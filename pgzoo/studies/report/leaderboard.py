"""A row for each cell, and their ranking on one environment."""

import math
from dataclasses import dataclass, field, fields
from statistics import median
from typing import TYPE_CHECKING, Any

import numpy as np

from pgzoo.base.info import means_of, merit
from pgzoo.planning.config import Settings
from pgzoo.studies import statistics
from pgzoo.studies.report.curves import Curves, is_evaluated, moments_of_solving
from pgzoo.studies.report.records import Pool
from pgzoo.studies.statistics import Strata

if TYPE_CHECKING:
    from pgzoo.studies.report.effects import Effect

OVERALL = "All environments"


@dataclass
class Row:
    """A cell, or one label across environments. A figure that cannot be had is None."""

    label: str
    env: str
    seeds: int
    """Those that finished or failed."""
    failed: int
    scores: list[float]
    mean: float | None = None
    iqm: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    worst: float | None = None
    solved_at: float | None = None
    solved: int | None = None
    """How many seeds' final return reached `solved_at`."""
    steps_to_solve: float | None = None
    """The median seed's, like `seconds_to_solve`."""
    seconds_to_solve: float | None = None
    steps_per_second: float | None = None
    p_improvement: float | None = None
    difference: float | None = None
    """This row's mean less the leader's, or the reference's."""
    difference_low: float | None = None
    difference_high: float | None = None
    verdict: str | None = None
    """One of "leader", "reference", "better", "worse" and "inconclusive"."""
    unfinished: int = 0
    cut: int = 0
    """Seeds whose score counts an episode that was cut at `--episode-cap`."""
    no_update: int = 0
    """Seeds that ended before their first update."""
    info: dict[str, float] = field(default_factory=dict)
    """The mean of each number in the environment's `info`, over the seeds' evaluations."""
    runs: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """Each seed's `seed`, `score`, `failure`, `run_dir`, `cut_episodes` and `no_update`."""
    settings: Settings = field(default_factory=dict, repr=False)
    name: str = ""
    """The label, less what all labels begin with."""


@dataclass
class Ranking:
    """The rows of one environment, or of all, with the highest IQM first."""

    env: str
    rows: list[Row]
    normalised: dict[str, Strata]
    """By label: 0 and 1 are the lowest and highest score of any run on an environment."""
    score: str | None = None
    curves: dict[str, Curves] = field(default_factory=dict)
    """By label: of the score, or else of training returns."""
    logged: dict[str, dict[str, Curves]] = field(default_factory=dict)
    """By metric and label."""
    reference: Row | None = None
    effects: list["Effect"] = field(default_factory=list)

    @property
    def base_first(self) -> list[Row]:
        return sorted(self.scored, key=lambda row: row is not self.reference)

    @property
    def scored(self) -> list[Row]:
        return [row for row in self.rows if row.scores]

    @property
    def winner(self) -> str | None:
        """The leader, if every other row is shown to be worse."""
        leader, *others = self.rows
        return leader.label if others and all(r.verdict == "worse" for r in others) else None

    @property
    def conclusion(self) -> str:
        if len(self.scored) < 2:
            return "" if self.scored else "No run has a score."
        if self.reference:
            verdicts = [row.verdict for row in self.scored]
            counts = (
                f"{verdicts.count(each)} {each}" for each in ("better", "worse", "inconclusive")
            )
            return f"Against {self.reference.name}: {', '.join(counts)}."
        leader, *others = self.rows
        if self.winner:
            return f"{leader.name} wins."
        if leader.failed:
            return f"Inconclusive: {leader.name} leads, but some of its seeds failed."
        beaten = sum(row.verdict == "worse" for row in others)
        shown = f"is shown to beat only {beaten} of the {len(others)} others"
        return f"Inconclusive: {leader.name} leads, but {shown if beaten else 'that may be luck'}."


FIGURE_NAMES = [
    each.name
    for each in fields(Row)
    if each.name not in ("scores", "info", "runs", "settings", "name")
]


def rank(
    env: str, pools: list[Pool], greedy: bool, score: str | None, solved_at: float | None
) -> Ranking:
    rows = best_first([_row(pool, greedy, score, solved_at) for pool in pools])
    scores = {row.label: np.array(row.scores) for row in rows if row.scores}
    scaled = zip(scores, statistics.normalise(list(scores.values())), strict=True)
    normalised: dict[str, Strata] = {label: [values] for label, values in scaled}
    return Ranking(env, rows, normalised, score)


def _row(pool: Pool, greedy: bool, key: str | None, solved_at: float | None) -> Row:
    runs: list[dict[str, Any]] = []
    for run in pool.runs:
        score = (run.eval_return if greedy else run.train_return) if run.finished else None
        score = merit(key, score, run.info)
        lacking = f"Its evaluation has no '{key}'." if key else "No episode ended."
        failure = lacking if run.finished and score is None else run.failure
        runs.append(
            {
                "seed": run.seed,
                "score": score,
                "failure": failure,
                "run_dir": run.path,
                "cut_episodes": run.cut_episodes if greedy else 0,
                "no_update": run.no_update,
            }
        )
    scores = [run["score"] for run in runs if run["score"] is not None]
    failed = sum(run["score"] is None and bool(run["failure"]) for run in runs)
    seeds = len(scores) + failed
    row = Row(pool.label, pool.env, seeds, failed, scores, **estimates([np.array(scores)]))
    row.unfinished, row.runs, row.settings = len(runs) - seeds, runs, pool.settings
    row.cut = sum(run["cut_episodes"] > 0 for run in runs)
    row.no_update = sum(run["no_update"] for run in runs)
    if "code=" in pool.label:
        row.settings = {**pool.settings, "code": pool.code}
    finished = [run for run in pool.runs if run.finished]
    row.info = means_of([run.info for run in finished], ())
    if speeds := [run.speed for run in finished if run.speed]:
        row.steps_per_second = median(speeds)
    row.solved_at = pool.solved_at if solved_at is None else solved_at
    if row.solved_at is not None and finished:
        finals = [run.eval_return if greedy else run.train_return for run in finished]
        row.solved = sum(final is not None and final >= row.solved_at for final in finals)
    if row.solved_at is not None and row.solved and greedy and is_evaluated(pool):
        # Leaving out the seeds that never solve would flatter the median.
        moments = moments_of_solving(pool, row.solved_at)
        moments += [(math.inf, math.inf)] * (seeds - len(finished))
        steps, seconds = map(median, zip(*moments, strict=True))
        if math.isfinite(steps):
            row.steps_to_solve, row.seconds_to_solve = steps, seconds
    return row


def estimates(strata: Strata) -> dict[str, Any]:
    if not len(strata[0]):
        return {}
    low, high = statistics.iqm_interval(strata) or (None, None)
    return {
        "mean": statistics.mean(strata),
        "iqm": statistics.iqm(strata),
        "ci_low": low,
        "ci_high": high,
        "worst": float(min(map(np.min, strata))),
    }


def best_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.iqm is None, -(row.iqm or 0), -(row.mean or 0)))
