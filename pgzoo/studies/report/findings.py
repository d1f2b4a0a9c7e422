"""What a set of runs shows: a ranking for each environment, its verdicts, and some notes."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console, ConsoleOptions, RenderableType

from pgzoo.base.errors import Refused
from pgzoo.base.names import suggest
from pgzoo.display.text import Printable
from pgzoo.run_folder.series import TRAINING
from pgzoo.studies import statistics
from pgzoo.studies.grid.cells import Skipped
from pgzoo.studies.grid.design import parse_solved_at
from pgzoo.studies.grid.labels import find_label
from pgzoo.studies.report.curves import evaluation_curves, is_evaluated, logged_curves
from pgzoo.studies.report.effects import effects_in
from pgzoo.studies.report.leaderboard import OVERALL, Ranking, Row, best_first, estimates, rank
from pgzoo.studies.report.records import Pool, Records, names_of
from pgzoo.studies.report.setting import describe_setting
from pgzoo.studies.statistics import Strata

_RELIABLE_BOOTSTRAP = 10  # seeds


class Findings(Printable):
    """`print` shows it as tables. `page` is its HTML report."""

    def __init__(
        self,
        records: Records,
        solved_at: Any = None,
        score: str | None = None,
        reference: object = None,
    ) -> None:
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
        self.reference = find_label(reference, [pool.label for pool in pools])
        """The label that the others are measured against, in place of the leader."""
        self.is_evaluated = self.greedy and all(map(is_evaluated, pools))
        """Whether the curves are of evaluations, like the scores. If not, they are of training."""
        self.metrics, self.setting = records.metrics, describe_setting(pools, records.commands)
        self.rankings = [
            self._rank(env, [pool for pool in pools if pool.env == env], levels.get(env))
            for env in envs
        ]
        self.rows = [row for ranking in self.rankings for row in ranking.rows]
        self.overall = self._rank_overall()
        names = names_of(pools)
        for ranking in self.tables:
            for row in ranking.rows:
                row.name = names[row.label]
            ranking.reference = next((r for r in ranking.scored if r.label == self.reference), None)
        for ranking in self.rankings if records.is_designed else ():
            ranking.effects = effects_in(ranking.scored, ranking.reference)
        self._judge()
        self._add_notes()

    @property
    def quantity(self) -> str:
        return self.score or ("Greedy return" if self.greedy else "Final training return")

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
            "reference": self.reference,
            "curves": {ranking.env: _as_lists(ranking) for ranking in self.rankings},
            "curves_of": "evaluation" if self.is_evaluated else "training",
            "effects": {r.env: [asdict(each) for each in r.effects] for r in self.rankings},
            "setting": asdict(self.setting),
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "notes": self.notes,
            "study_dir": self.folder,
            "page": self.page,
        }

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        from pgzoo.studies.report.terminal import show_findings

        return show_findings(self, options.max_width)

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> dict[str, str]:
        from pgzoo.studies.report.api import for_notebook

        return {"text/plain": str(self), "text/html": for_notebook(self)}

    def _rank(self, env: str, pools: list[Pool], solved_at: float | None) -> Ranking:
        ranking = rank(env, pools, self.greedy, self.score, solved_at)
        runs = {pool.label: [run for run in pool.runs if run.finished] for pool in pools}
        for key in (TRAINING, *self.metrics):
            found = {label: logged_curves(each, key) for label, each in runs.items()}
            ranking.logged[key] = {label: curves for label, curves in found.items() if curves}
        ranking.curves = ranking.logged[TRAINING]
        if self.is_evaluated:
            found = {pool.label: evaluation_curves(pool, self.score) for pool in pools}
            ranking.curves = {label: curves for label, curves in found.items() if curves}
        return ranking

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
            total = Row(label, OVERALL, seeds, failed, scores, **estimates(strata))
            total.cut, total.no_update = sum(r.cut for r in own), sum(r.no_update for r in own)
            rows.append(total)
        if partial and rows:
            names = ", ".join(partial[:5]) + (" and others" if partial[5:] else "")
            self.notes.append(
                f"Not ranked across environments, for want of a score on each: {names}."
            )
        return Ranking(OVERALL, best_first(rows), normalised) if rows else None

    def _judge(self) -> None:
        strata = [
            [
                ranking.normalised[row.label] if ranking is self.overall else [np.array(row.scores)]
                for row in ranking.base_first
            ]
            for ranking in self.tables
        ]
        named = all(ranking.reference for ranking in self.tables)
        for ranking, contrasts in zip(
            self.tables, statistics.contrasts(strata, named), strict=True
        ):
            if not contrasts:
                continue
            base, *others = ranking.base_first
            base.verdict = "reference" if ranking.reference else "leader"
            for row, contrast in zip(others, contrasts, strict=True):
                row.p_improvement, row.difference = contrast.probability, contrast.difference
                row.difference_low, row.difference_high = contrast.interval or (None, None)
                row.verdict = "inconclusive"
                # The seeds that failed may be the higher cell's bad ones.
                if contrast.worse and not base.failed:
                    row.verdict = "worse"
                elif contrast.differs and ranking.reference and not (contrast.worse or row.failed):
                    row.verdict = "better"

    def _add_notes(self) -> None:
        if self.score:
            self.notes.append(f"Scores are {self.score}. Solving goes by the return.")
        elif not self.greedy:
            self.notes.append("Some runs were not evaluated, so all scores are training returns.")
        if not self.is_evaluated:
            self.notes.append(
                "Some runs were not evaluated as they trained (--eval-every), so the curves are "
                "training returns, which lag behind the greedy ones."
            )
        if lacking := [r.env for r in self.rankings if self.reference and not r.reference]:
            self.notes.append(f"The reference has no score on {', '.join(lacking[:5])}.")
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
            tables = sum(len(ranking.scored) > 1 for ranking in self.tables)
            self.notes.append(
                f"Below {_RELIABLE_BOOTSTRAP} seeds a bootstrap interval is too narrow. "
                f"Verdicts do not rest on it, and here need {statistics.seeds_needed(tables)} "
                "seeds or more."
            )
        for ranking in self.rankings:
            if len({str(row.settings.get("steps")) for row in ranking.rows}) > 1:
                self.notes.append(f"The cells on {ranking.env} had different step budgets.")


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


def _as_lists(ranking: Ranking) -> dict[str, dict[str, list[float]]]:
    return {
        label: {"steps": steps.tolist(), "iqm": statistics.iqm_curve(values).tolist()}
        for label, (steps, values) in ranking.curves.items()
    }
