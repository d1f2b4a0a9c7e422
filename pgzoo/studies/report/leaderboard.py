"""What a set of runs shows: a row for each cell, ranked against its environment's leader."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from rich.console import Console, ConsoleOptions, RenderableType

from pgzoo.base.errors import Refused
from pgzoo.base.info import means_of, merit
from pgzoo.base.names import suggest
from pgzoo.display.text import Printable
from pgzoo.planning.config import Settings
from pgzoo.studies import statistics
from pgzoo.studies.grid.cells import Skipped
from pgzoo.studies.grid.design import parse_solved_at
from pgzoo.studies.report.records import Pool, Records, Run
from pgzoo.studies.statistics import Scores, Strata

OVERALL = "All environments"
_CURVE_POINTS = 60
_FEWEST_EPISODES = 20  # before a recent return can count as solving
_RELIABLE_BOOTSTRAP = 10  # seeds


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
    """How many seeds reached `solved_at`."""
    steps_to_solve: float | None = None
    """The median seed's, like `seconds_to_solve`."""
    seconds_to_solve: float | None = None
    steps_per_second: float | None = None
    p_improvement: float | None = None
    difference: float | None = None
    """This row's mean less the leader's."""
    difference_low: float | None = None
    difference_high: float | None = None
    verdict: str | None = None
    """One of "leader", "worse" and "inconclusive"."""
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


@dataclass
class Ranking:
    """The rows of one environment, or of all, with the highest IQM first."""

    env: str
    rows: list[Row]
    normalised: dict[str, Strata]
    """By label: 0 and 1 are the lowest and highest score of any run on an environment."""
    curves: dict[str, tuple[Scores, Scores]] = field(default_factory=dict)
    """By label: steps `[points]`, and training returns `[seeds, points]`."""
    score: str | None = None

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
        leader, *others = self.rows
        if self.winner:
            return f"{leader.label} wins."
        if leader.failed:
            return f"Inconclusive: {leader.label} leads, but some of its seeds failed."
        beaten = sum(row.verdict == "worse" for row in others)
        shown = f"is shown to beat only {beaten} of the {len(others)} others"
        return f"Inconclusive: {leader.label} leads, but {shown if beaten else 'that may be luck'}."


class Findings(Printable):
    """`print` shows it as tables. `page` is its HTML report."""

    def __init__(self, records: Records, solved_at: Any = None, score: str | None = None) -> None:
        pools = records.pools()
        self.skipped: list[Skipped] = records.skipped
        self.notes = list(records.notes)
        self.folder: Path | None = None
        self.page: Path | None = None
        finished = [run for pool in pools for run in pool.runs if run.finished]
        self.greedy = all(run.eval_return is not None for run in finished)
        self.score = _chosen_score(pools, score)
        """The key of `info` that ranks the cells, or None for the return."""
        envs = list(dict.fromkeys(pool.env for pool in pools))
        levels = parse_solved_at(solved_at, envs)
        self.rankings = [
            _rank(env, [pool for pool in pools if pool.env == env], self, levels.get(env))
            for env in envs
        ]
        self.rows = [row for ranking in self.rankings for row in ranking.rows]
        self.overall = self._rank_overall()
        self._judge()
        self._add_notes()

    @property
    def tables(self) -> list[Ranking]:
        return [*self.rankings, *([self.overall] if self.overall else [])]

    @property
    def failures(self) -> list[str]:
        """A line for each reason in each cell."""
        seeds: dict[tuple[str, str], list[str]] = {}
        for row in self.rows:
            for run in row.runs:
                if reason := run["failure"]:
                    again = "" if run["score"] is None else " It finished at a later attempt."
                    key = f"{row.label} on {row.env}", reason + again
                    seeds.setdefault(key, []).append(str(run["seed"]))
        return [f"{cell}, seed {', '.join(each)}: {why}" for (cell, why), each in seeds.items()]

    def as_dict(self) -> dict[str, Any]:
        return {
            "rows": [asdict(row) for row in self.rows],
            "overall": [asdict(row) for row in self.overall.rows] if self.overall else [],
            "winners": {ranking.env: ranking.winner for ranking in self.tables},
            "score": self.score or ("eval_return" if self.greedy else "train_return"),
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "notes": self.notes,
            "study_dir": self.folder,
            "page": self.page,
        }

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        from pgzoo.studies.report.terminal import show_findings

        return show_findings(self, options.max_width)

    def _rank_overall(self) -> Ranking | None:
        rankings = [ranking for ranking in self.rankings if ranking.scored]
        if len(rankings) < 2:
            return None
        rows, partial = [], []
        normalised: dict[str, Strata] = {}
        for label in dict.fromkeys(row.label for row in self.rows):
            if not all(label in ranking.normalised for ranking in rankings):
                partial.append(label)
                continue
            own = [row for row in self.rows if row.label == label]
            strata = normalised[label] = [ranking.normalised[label][0] for ranking in rankings]
            seeds, failed = sum(row.seeds for row in own), sum(row.failed for row in own)
            scores = np.concatenate(strata).tolist()
            total = Row(label, OVERALL, seeds, failed, scores, **_estimates(strata))
            total.cut, total.no_update = sum(r.cut for r in own), sum(r.no_update for r in own)
            rows.append(total)
        if partial and rows:
            names = ", ".join(partial[:5]) + (" and others" if partial[5:] else "")
            self.notes.append(
                f"Not ranked across environments, for want of a score on each: {names}."
            )
        return Ranking(OVERALL, _best_first(rows), normalised) if rows else None

    def _judge(self) -> None:
        strata = [
            [
                ranking.normalised[row.label] if ranking is self.overall else [np.array(row.scores)]
                for row in ranking.scored
            ]
            for ranking in self.tables
        ]
        for ranking, contrasts in zip(self.tables, statistics.contrasts(strata), strict=True):
            if not contrasts:
                continue
            leader, *others = ranking.scored
            leader.verdict = "leader"
            for row, contrast in zip(others, contrasts, strict=True):
                row.p_improvement, row.difference = contrast.probability, contrast.difference
                row.difference_low, row.difference_high = contrast.interval or (None, None)
                # The seeds that failed may be the leader's bad ones.
                row.verdict = "worse" if contrast.worse and not leader.failed else "inconclusive"

    def _add_notes(self) -> None:
        if self.score:
            self.notes.append(f"Scores are {self.score}. Curves and solving go by the return.")
        elif not self.greedy:
            self.notes.append("Some runs were not evaluated, so all scores are training returns.")
        if unfinished := sum(row.unfinished for row in self.rows):
            self.notes.append(f"{unfinished:,} of the runs have not finished, and are not counted.")
        if any(row.cut for row in self.rows):
            self.notes.append(
                "Cut: in this many seeds, scored episodes were cut at --episode-cap, so the score "
                "is not of whole episodes."
            )
        if any(row.no_update for row in self.rows):
            self.notes.append(
                "No update: this many seeds ended before their first update, so the score is of an "
                "untrained policy. Raise --steps."
            )
        if any(0 < len(row.scores) < _RELIABLE_BOOTSTRAP for row in self.rows):
            self.notes.append(
                f"Below {_RELIABLE_BOOTSTRAP} seeds a bootstrap interval is too narrow. "
                f"Verdicts do not rest on it, and need {statistics.FEWEST_SEEDS} seeds or more."
            )
        for ranking in self.rankings:
            if len({str(row.settings.get("steps")) for row in ranking.rows}) > 1:
                self.notes.append(f"The cells on {ranking.env} had different step budgets.")


FIGURE_NAMES = [
    each.name for each in fields(Row) if each.name not in ("scores", "info", "runs", "settings")
]


def _chosen_score(pools: list[Pool], given: str | None) -> str | None:
    """By default, the one that all the runs were given."""
    own = {str(pool.settings.get("score", "none")) for pool in pools}
    score = given or (own.pop() if len(own) == 1 else "none")
    runs = [run for pool in pools for run in pool.runs if run.finished]
    keys = dict.fromkeys(key for run in runs for key in run.info)
    if score != "none" and runs and (key := score.removeprefix("-")) not in keys:
        hint = suggest(key, keys) or f" They have: {', '.join([*keys][:10]) or 'none'}."
        raise Refused(f"--score: no run's evaluation has a number under '{key}'.{hint}")
    return None if score == "none" else score


def _rank(env: str, pools: list[Pool], findings: Findings, solved_at: float | None) -> Ranking:
    rows = _best_first([_row(pool, findings.greedy, findings.score, solved_at) for pool in pools])
    scores = {row.label: np.array(row.scores) for row in rows if row.scores}
    scaled = zip(scores, statistics.normalise(list(scores.values())), strict=True)
    normalised: dict[str, Strata] = {label: [values] for label, values in scaled}
    curves = {pool.label: curve for pool in pools if (curve := _curves(pool.runs))}
    return Ranking(env, rows, normalised, curves, findings.score)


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
    row = Row(pool.label, pool.env, seeds, failed, scores, **_estimates([np.array(scores)]))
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
        moments = [_solved(run, row.solved_at) for run in finished]
        row.solved = sum(math.isfinite(steps) for steps, _ in moments)
        moments += [(math.inf, math.inf)] * (seeds - len(finished))
        steps, seconds = map(median, zip(*moments, strict=True))
        if math.isfinite(steps):
            row.steps_to_solve, row.seconds_to_solve = steps, seconds
    return row


def _estimates(strata: Strata) -> dict[str, Any]:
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


def _best_first(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (row.iqm is None, -(row.iqm or 0), -(row.mean or 0)))


def _solved(run: Run, level: float) -> tuple[float, float]:
    """Steps and seconds. Leaving out the seeds that never solve would flatter the median."""
    reached = run.log[(run.log[:, 3] >= level) & (run.log[:, 2] >= _FEWEST_EPISODES)]
    return (float(reached[0, 0]), float(reached[0, 1])) if len(reached) else (math.inf, math.inf)


def _curves(runs: list[Run]) -> tuple[Scores, Scores] | None:
    """A run that stopped early keeps its last value."""
    logs = [run.log for run in runs if len(run.log)]
    if not logs:
        return None
    first, last = (max(log[end, 0] for log in logs) for end in (0, -1))
    steps = np.linspace(first, last, _CURVE_POINTS)
    return steps, np.array([np.interp(steps, log[:, 0], log[:, 3]) for log in logs])
