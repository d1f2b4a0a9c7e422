"""An Optuna search whose trials are ordinary runs."""

import shutil
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from pgzoo.base.errors import Refused, RunFailed, blame
from pgzoo.base.info import PREFIX, merit
from pgzoo.planning.planner import make_plan
from pgzoo.run_folder.events import Metrics, Progress, Result
from pgzoo.run_folder.provenance import differences, loaded_by
from pgzoo.studies.execution.local import Workers
from pgzoo.studies.execution.progress import Meter
from pgzoo.studies.execution.tasks import STALL_TIMEOUT, Failed, News, Task
from pgzoo.studies.grid.cells import Cell
from pgzoo.studies.grid.design import Design
from pgzoo.studies.grid.labels import printable
from pgzoo.studies.tune.search_space import Dimension

_STAGES = 10  # at which a trial is measured against the others
_STAGES_SPARED = 3
_TRIALS_SPARED = 4
# Trials take their seeds from here up, far from those that score the winner.
_FIRST_SEED = 2**40


@dataclass
class _Running:
    trial: optuna.Trial
    stage: int = 0
    pruned: bool = False


class _BelowTheMedian(optuna.pruners.BasePruner):
    """By a trial's latest return. Optuna's own takes its best so far, and so misses a collapse."""

    def prune(self, study: optuna.Study, trial: FrozenTrial) -> bool:
        stage, finished = trial.last_step or 0, study.get_trials(False, [TrialState.COMPLETE])
        others = [t.intermediate_values[stage] for t in finished if stage in t.intermediate_values]
        if stage < _STAGES_SPARED or len(finished) < _TRIALS_SPARED or not others:
            return False
        return trial.intermediate_values[stage] < median(others)


class Search:
    """The caller holds the folder's lock."""

    def __init__(self, design: Design, space: list[Dimension], folder: Path, cell: Cell) -> None:
        self._design, self._space, self._folder = design, space, folder
        options, self._loaded = cell.plan.options, cell.loaded
        self._steps: int = options["steps"]
        self._score: str | None = options["score"]
        self._running: dict[Path, _Running] = {}
        journal = folder / "journal.log"
        with blame(Refused, f"'{journal}' is damaged"):
            _drop_partial_line(journal)
            # Optuna's own lock is a file, which a killed search would leave behind.
            storage = JournalStorage(JournalFileBackend(str(journal), threading.Lock()))  # type: ignore[arg-type]
            self._study = optuna.create_study(
                storage=storage,
                study_name="pgzoo",
                direction="maximize",
                load_if_exists=True,
                pruner=_BelowTheMedian(),
            )
        # A sampler that began again from the same seed would draw its first trials again.
        seed = (options["seed"] + 7919 * len(self._study.trials)) % 2**32
        self._study.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
        for trial in self._study.get_trials(states=[TrialState.RUNNING]):
            self._study.tell(trial.number, state=TrialState.FAIL)
            self._study.enqueue_trial(trial.params)
            shutil.rmtree(self._trial_folder(trial.number), ignore_errors=True)

    @property
    def ended(self) -> list[FrozenTrial]:
        """Not those that an interruption cut short, which are tried again."""
        return [
            trial
            for trial in self._study.get_trials(deepcopy=False)
            if trial.state.is_finished()
            and (trial.state != TrialState.FAIL or "failure" in trial.user_attrs)
        ]

    def run(self, count: int, workers: Workers, meter: Meter) -> None:
        """`count` more trials. Each is drawn only when a core is free, so it knows the most."""

        def fill_cores() -> None:
            nonlocal count
            while count > 0 and workers.has_room():
                count -= 1
                self._start(workers, meter)

        fill_cores()
        for task, news in workers.news():
            self._hear(task, news, workers, meter)
            fill_cores()

    def _trial_folder(self, number: int) -> Path:
        return self._folder / f"trial-{number}"

    def _start(self, workers: Workers, meter: Meter) -> None:
        trial = self._study.ask()
        values = {dimension.option.name: dimension.draw(trial) for dimension in self._space}
        trial.set_user_attr("settings", values)
        request = self._design.request_for(values | {"seed": _FIRST_SEED + trial.number})
        try:
            plan, timeout = make_plan(request), self._design.own_value(STALL_TIMEOUT)
            loaded = loaded_by(plan)
            if changed := differences(self._loaded, loaded):
                raise RunFailed(f"{changed[0]} has changed since the search began. Run it again.")
            task = Task.of(plan, self._trial_folder(trial.number), loaded, timeout)
        except Refused as error:
            self._fail(trial, str(error), meter)
            return
        self._running[task.folder] = _Running(trial)
        workers.submit(replace(task, sends_metrics=True))

    def _hear(self, task: Task, news: News, workers: Workers, meter: Meter) -> None:
        running = self._running[task.folder]
        trial, name = running.trial, f"Trial {running.trial.number}"
        match news:
            case Progress(steps, _, recent_return):
                meter.update(name, steps / self._steps, recent_return)
            case Metrics({"steps": int(steps), "recent_return": float(recent_return), **row}):
                info = {name.removeprefix(PREFIX): n for name, n in row.items() if n is not None}
                so_far = merit(self._score, recent_return, info)
                stage = steps * _STAGES // self._steps
                if running.stage < stage < _STAGES and not running.pruned and so_far is not None:
                    running.stage = stage
                    trial.report(so_far, stage)
                    if trial.should_prune():
                        running.pruned = True
                        workers.stop(task)
            case Result():
                del self._running[task.folder]
                trial.set_user_attr("train_return", news.train_return)
                if (
                    running.pruned
                ):  # even if it ended before it heard, so that timing decides nothing
                    self._study.tell(trial, state=TrialState.PRUNED)
                elif (found := merit(self._score, news.eval_return, news.info)) is None:
                    return self._fail(trial, f"Its evaluation has no '{self._score}'.", meter)
                else:
                    trial.set_user_attr("eval_return", news.eval_return)
                    self._study.tell(trial, found)
                meter.finish(name)
            case Failed(reason):
                del self._running[task.folder]
                self._fail(trial, reason, meter)
        return None

    def _fail(self, trial: optuna.Trial, reason: str, meter: Meter) -> None:
        trial.set_user_attr("failure", printable(reason))
        self._study.tell(trial, state=TrialState.FAIL)
        meter.finish(f"Trial {trial.number}", printable(reason))


def describe_trial(trial: FrozenTrial) -> dict[str, Any]:
    states = {TrialState.COMPLETE: "finished", TrialState.PRUNED: "pruned"}
    score = trial.value if trial.state == TrialState.COMPLETE else None
    return {
        "number": trial.number,
        "state": states.get(trial.state, "failed"),
        "score": score,
        "eval_return": trial.user_attrs.get("eval_return", score),
        **{key: trial.user_attrs.get(key) for key in ("train_return", "settings", "failure")},
    }


def _drop_partial_line(journal: Path) -> None:
    """What a kill in the middle of a write leaves."""
    if journal.exists():
        with journal.open("r+b") as file:
            file.truncate(file.read().rfind(b"\n") + 1)
