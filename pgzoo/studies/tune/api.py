"""Searches a run's options, and scores the winner again on seeds that it has not met."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import RenderableType
from rich.text import Text

from pgzoo.base.errors import Refused, RunFailed
from pgzoo.base.extras import require_extra
from pgzoo.base.names import dashed, flag
from pgzoo.base.options import Option, show
from pgzoo.display.text import Printable, table
from pgzoo.planning.config import read_toml
from pgzoo.planning.plan import Plan
from pgzoo.planning.planner import make_plan
from pgzoo.run_folder.files import replace_text
from pgzoo.run_folder.manifest import config_text
from pgzoo.run_folder.migrations import as_format_1, with_implied
from pgzoo.run_folder.provenance import OBJECTS
from pgzoo.studies.compare import CORES, SEEDS, Comparison
from pgzoo.studies.execution.backend import Backend
from pgzoo.studies.execution.progress import metering
from pgzoo.studies.execution.tasks import STALL_TIMEOUT, Task
from pgzoo.studies.grid.cells import Cell, Grid
from pgzoo.studies.grid.design import Design
from pgzoo.studies.grid.folder import LEFT_OPEN, MAX_RUNS, StudyFolder, create, default_path
from pgzoo.studies.grid.identity import fingerprint
from pgzoo.studies.tune.search_space import Dimension, search_space

if TYPE_CHECKING:
    from pgzoo.studies.report.findings import Findings

TRIALS = Option("trials", int, 30, "Settings to try, in all.", at_least=1, at_most=MAX_RUNS)
_OWN = ("trials", "search", "seeds", "cores", "stall_timeout")


@dataclass(frozen=True)
class Tuned(Printable):
    best: dict[str, Any]
    """The searched options of the best trial."""
    start: dict[str, Any]
    space: list[Dimension]
    trials: list[dict[str, Any]]
    findings: "Findings"
    """The best trial, as "tuned", against the "untuned" settings, on fresh seeds."""
    config: Path
    leader: str
    """Which of those two leads, and so is in `config`."""

    def as_dict(self) -> dict[str, Any]:
        space = {dimension.option.name: str(dimension) for dimension in self.space}
        own = {
            "best": self.best,
            "leader": self.leader,
            "config": self.config,
            "space": space,
            "trials": self.trials,
        }
        return own | self.findings.as_dict()

    def __rich_console__(self, *_: object) -> Iterator[RenderableType]:
        states = Counter(trial["state"] for trial in self.trials)
        rows = [
            (dashed(name), dimension, show(self.start[name]), show(self.best[name]))
            for dimension, name in zip(self.space, self.start, strict=True)
        ]
        title = f"Trials: {', '.join(f'{count} {state}' for state, count in states.items())}"
        yield table(title, ["Option", "Searched", "Untuned", "Tuned"], rows)
        yield Text("\nOn fresh seeds:")
        yield self.findings


def tune(
    algo: str | None = None,
    env: Any = None,
    *,
    out: str | Path | None = None,
    progress: bool | None = None,
    cluster: Any = None,
    cluster_wait: float | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Tuned:
    """Search for the options with the highest greedy return, and write them to `best.toml`.

    If the untuned settings lead them on fresh seeds, the file gets those instead.

    Every flag of `pgzoo tune` is a keyword. The same call again carries the search on.
    `cluster` and `executor` are as in `compare`.
    """
    require_extra("tune", "Tuning", "optuna")
    backend = Backend(cluster, cluster_wait, executor)
    design = Design({"algo": algo, "env": env, **settings}, own=_OWN)
    if design.axes or design.variants != [{}]:
        what = flag(next(iter(design.axes), "variant"))
        raise Refused(f"Tuning takes one mix on one environment, so {what} takes one value.")
    count, _, cores = (design.own_value(option) for option in (TRIALS, SEEDS, CORES))
    timeout = design.own_value(STALL_TIMEOUT)
    (cell,) = Grid(design).cells
    plan = cell.plan
    if not plan.options["eval_episodes"]:
        raise Refused("Trials are scored by evaluation, so --eval-episodes must be 1 or more.")
    space = search_space(
        plan, design.own["search"], design.request.direct.settings, design.request.registry
    )
    study = StudyFolder(default_path("tune", plan.algo, plan.env.name) if out is None else out)
    study.require_usable()
    ranges = {dimension.option.name: str(dimension) for dimension in space}
    scored_by = [*filter(None, [plan.options["score"]])]
    folder = study.path / f"search-{fingerprint([cell.fingerprint, ranges, *scored_by])}"
    if not (folder.exists() or scored_by) and any(study.path.glob("search-*")):
        design, cell, folder = next(
            _former_searches(study, design, plan, ranges), (design, cell, folder)
        )
        plan = cell.plan

    backend.prepare()
    from pgzoo.studies.tune.search import Search, describe_trial

    # What every trial would refuse is refused once, now.
    workers = backend.open(cores, [Task.of(plan, study.path, cell.loaded, timeout)])
    with closing(workers), study.opened(), _quiet_optuna():
        create(folder)
        search = Search(design, space, folder, cell)
        left = max(0, count - len(search.ended))
        with metering(progress, left, "trials") as meter, closing(workers):
            if search.ended:
                meter.notify(f"'{study.path}' has {len(search.ended)} trials already.")
            search.run(left, workers, meter)
        trials = [describe_trial(trial) for trial in search.ended]
        best = _best(trials)
        tuned = config_text(make_plan(design.request_for(best)))
        replace_text(folder / "best-trial.toml", tuned)

    # The best trial's own score is the luckiest of many, and so too high.
    variants = [{"label": "tuned", **best}, {"label": "untuned"}]
    findings = Comparison(design.with_variants(variants), study.path, backend, "tune").run(progress)
    winner = findings.rows[0].label if findings.rows[0].scores else "untuned"
    config = study.path / "best.toml"
    for path in (folder / config.name, config):  # another search will replace only the second
        replace_text(path, tuned if winner == "tuned" else config_text(cell.plan))
    start = {name: (plan.options | plan.part_names)[name] for name in ranges}
    return Tuned(best, start, space, trials, findings, config, winner)


def _former_searches(
    study: StudyFolder, design: Design, plan: Plan, ranges: dict[str, str]
) -> Iterator[tuple[Design, Cell, Path]]:
    """What the same command began in format 1, with the defaults that it had then."""
    stored = [entry.settings for entry in study.entries if entry.format == 1]
    for path in study.path.glob("search-*/trial-0/config.toml"):
        settled = {*ranges, *LEFT_OPEN, "seed"}
        stored.append({k: v for k, v in read_toml(path).items() if k not in settled})
    for settings in map(with_implied, stored):
        former = design.with_defaults({n: settings[n] for n in plan.derived & settings.keys()})
        (cell,) = Grid(former).cells
        name = fingerprint(
            [fingerprint([as_format_1(cell.settings), cell.loaded[OBJECTS]]), ranges]
        )
        if (folder := study.path / f"search-{name}").exists():
            yield former, cell, folder


def _best(trials: list[dict[str, Any]]) -> dict[str, Any]:
    """Where several reach the top score, the one that did best in training."""
    finished = [trial for trial in trials if trial["state"] == "finished"]
    if not finished:
        raise RunFailed(f"Every trial failed. The last: {trials[-1]['failure']}")

    def merit(trial: dict[str, Any]) -> tuple[float, float]:
        training = trial["train_return"]
        return trial["score"], -math.inf if training is None else training

    return dict(max(finished, key=merit)["settings"])


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    import optuna

    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            yield
    finally:
        optuna.logging.set_verbosity(before)
