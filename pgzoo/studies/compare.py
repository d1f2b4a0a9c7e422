"""Trains a grid of cells with several seeds each, and reports on it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from rich.console import RenderableType

from pgzoo.base.errors import Refused
from pgzoo.base.names import dashed
from pgzoo.base.options import Option
from pgzoo.display.text import Printable, table
from pgzoo.planning.request import Layer
from pgzoo.run_folder.events import Notice, Progress, Result
from pgzoo.run_folder.files import replace_text
from pgzoo.run_folder.summary import failure_path
from pgzoo.studies.execution.backend import Backend
from pgzoo.studies.execution.progress import Meter, metering
from pgzoo.studies.execution.tasks import STALL_TIMEOUT, Failed, Task
from pgzoo.studies.grid.cells import Cell, Grid
from pgzoo.studies.grid.command import command_of
from pgzoo.studies.grid.design import Design, names_in, parse_solved_at
from pgzoo.studies.grid.folder import (
    MAX_RUNS,
    Entry,
    StudyFolder,
    config_in_cell,
    create,
    default_path,
)
from pgzoo.studies.grid.labels import differences, find_label, printable

if TYPE_CHECKING:
    from pgzoo.studies.execution.local import Workers
    from pgzoo.studies.report.findings import Findings

SEEDS = Option("seeds", int, 10, "Runs of each cell.", at_least=1, at_most=MAX_RUNS)
CORES = Option("cores", int, None, "Cores to fill.", at_least=1, at_most=4096)

_OWN = ("seeds", "cores", "solved_at", "stall_timeout", "reference", "metric")

Algos = str | Sequence[str] | None


@overload
def compare(
    algo: Algos = None, env: Any = None, *, dry_run: Literal[False] = False, **settings: Any
) -> "Findings": ...
@overload
def compare(
    algo: Algos = None, env: Any = None, *, dry_run: Literal[True], **settings: Any
) -> "Comparison": ...
def compare(
    algo: Algos = None,
    env: Any = None,
    *,
    dry_run: bool = False,
    out: str | Path | None = None,
    progress: bool | None = None,
    cluster: Any = None,
    cluster_wait: float | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> "Findings | Comparison":
    """Train every mix of the listed values, in the folder `out`, and report on them.

    Every flag of `pgzoo compare` is a keyword. `algo`, `env` and the parts take lists, `vary` maps
    any setting to its values, and `variants` lists further settings, each with a `label`. Runs
    that the folder already holds are not repeated.

    Runs happen on this machine, on a `cluster` (a Dask scheduler's address, or a Dask client), or
    on any `concurrent.futures` `executor`.
    """
    design = Design({"algo": algo, "env": env, **settings}, own=_OWN)
    comparison = Comparison(design, out, Backend(cluster, cluster_wait, executor))
    return comparison if dry_run else comparison.run(progress)


@dataclass(frozen=True)
class _Job:
    cell: Cell
    seed: int
    folder: Path

    @property
    def name(self) -> str:
        return f"{self.cell.label} on {self.cell.env}, seed {self.seed}"


class Comparison(Printable):
    """A checked study that has not trained yet. `print` shows what it would do."""

    def __init__(
        self, design: Design, out: str | Path | None, backend: Backend, command: str = "compare"
    ) -> None:
        self._command = command_of(command, design.given)
        self._backend = backend
        count, self.cores = design.own_value(SEEDS), design.own_value(CORES)
        self._stall_timeout = design.own_value(STALL_TIMEOUT)
        self.grid = grid = Grid(design, curves=True)
        if (runs := count * len(grid.cells)) > MAX_RUNS:
            raise Refused(f"This study has {runs:,} runs, and the limit is {MAX_RUNS:,}.")
        first = grid.cells[0].plan.options["seed"]
        self.seeds = range(first, first + count)
        design.request.registry.options()["seed"].parse(self.seeds[-1])
        self.solved_at = parse_solved_at(design.own.get("solved_at"), [c.env for c in grid.cells])
        self._reference = find_label(design.own.get("reference"), [c.label for c in grid.cells])
        self._metrics = names_in(design.own.get("metric"))
        names = [*(cell.plan.algo for cell in grid.cells), *(c.plan.env.name for c in grid.cells)]
        self.study = StudyFolder(default_path(*names) if out is None else out)
        self.study.require_usable()
        self.grid = self.study.grid_of(design) or grid

    def run(self, progress: bool | None) -> "Findings":
        if self._jobs_left():
            self._backend.prepare()
        templates = {}
        for cell in {job.cell.fingerprint: job.cell for job in self._jobs_left()}.values():
            with Layer({}, f"the cell {cell.label}").blamed():
                templates[cell.fingerprint] = Task.of(
                    cell.plan, self.study.path, cell.loaded, self._stall_timeout
                )
        workers = self._backend.open(self.cores, templates.values())
        with closing(workers), self.study.opened():
            entries = self.study.add(self.grid, self.seeds, self.solved_at, self._command)
            jobs = self._jobs_left()
            total = len(entries) * len(self.seeds)
            # The workers write their last while the folder is still locked.
            with metering(progress, len(jobs), "runs") as meter, closing(workers):
                for note in self.grid.notes:
                    meter.notify(note)
                if len(jobs) < total:
                    meter.notify(
                        f"'{self.study.path}' has {total - len(jobs)} of the {total} runs."
                    )
                for job in jobs:
                    template = templates[job.cell.fingerprint]
                    workers.submit(replace(template, seed=job.seed, folder=job.folder.absolute()))
                _follow(workers, jobs, meter)
            return self._report(entries)

    def as_dict(self) -> dict[str, Any]:
        cells = [{"label": c.label, "env": c.env, "settings": c.settings} for c in self.grid.cells]
        return {
            "cells": cells,
            "skipped": [asdict(skipped) for skipped in self.grid.skipped],
            "seeds": list(self.seeds),
            "runs_left": len(self._jobs_left()),
            "notes": self.grid.notes,
            "study_dir": self.study.path,
        }

    def __rich_console__(self, *_: object) -> Iterator[RenderableType]:
        from pgzoo.studies.report.terminal import lines, show_skipped

        for env in dict.fromkeys(cell.env for cell in self.grid.cells):
            cells = [cell for cell in self.grid.cells if cell.env == env]
            differing = differences([cell.settings for cell in cells]).items()
            rows = [
                (
                    cell.label,
                    f"{cell.settings['steps']:,}",
                    "  ".join(f"{dashed(n)}={each[i]}" for n, each in differing if each[i] != "-"),
                )
                for i, cell in enumerate(cells)
            ]
            shown = table(env, ["Cell", "Steps", "Settings that differ"], rows)
            shown.columns[0].no_wrap, shown.columns[1].no_wrap = False, True
            yield shown
        yield from show_skipped(self.grid.skipped)
        count, left = len(self.grid.cells), len(self._jobs_left())
        size = f"{count} cell{'s' * (count != 1)} × {len(self.seeds)} seeds: {left} runs to train"
        yield from lines([*self.grid.notes, f"{size} in '{self.study.path}'."], "")

    def _jobs_left(self) -> list[_Job]:
        """Seed by seed, so that a study which is cut short has some of every cell."""
        entries = [self.study.entry_for(cell, self.seeds) for cell in self.grid.cells]
        return [
            _Job(cell, seed, folder)
            for seed in self.seeds
            for cell, entry in zip(self.grid.cells, entries, strict=True)
            if not ((folder := self.study.run_path(entry, seed)) / "result.json").exists()
            and config_in_cell(folder, entry) is not None
        ]

    def _report(self, entries: list[Entry]) -> "Findings":
        from pgzoo.studies.report.api import REPORT, write_report
        from pgzoo.studies.report.findings import Findings
        from pgzoo.studies.report.records import Records

        records = Records(self._metrics)
        records.add_study(self.study, entries)
        records.commands = [self._command]
        score = self.grid.cells[0].plan.options["score"] or "none"
        records.notes += records.missing_metrics()  # no reason to lose the report
        findings = Findings(records, score=score, reference=self._reference)
        findings.folder = self.study.path
        self.study.remember(self._reference, records.metrics)
        if earlier := len(self.study.entries) - len(entries):
            findings.notes.append(
                f"The study has {earlier} more cells, with other settings or code. They are kept "
                "apart, and pgzoo report shows them all."
            )
        write_report(findings, self.study.path / REPORT)
        return findings


def _follow(workers: "Workers", jobs: list[_Job], meter: Meter) -> None:
    by_folder = {job.folder.absolute(): job for job in jobs}
    for task, news in workers.news():
        job = by_folder[task.folder]
        match news:
            case Progress(steps, _, recent_return):
                meter.update(job.name, steps / job.cell.plan.options["steps"], recent_return)
            case Notice(text):
                meter.notify(f"{job.cell.label} on {job.cell.env}: {printable(text)}")
            case Result():
                meter.finish(job.name)
            case Failed(reason):
                create(job.folder.parent)
                replace_text(failure_path(job.folder), printable(reason) + "\n")
                meter.finish(job.name, printable(reason))
        if meter.done == len(jobs) - 1:
            import_module("pgzoo.studies.report.api")  # it takes a second, and a core is idle now
