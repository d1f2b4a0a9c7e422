"""Drives a runner from the first step to the result: metrics, evaluation, checkpoints, signals."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import asdict
from functools import partial
from typing import Any

from pgzoo import tags
from pgzoo.base.errors import RunFailed, blame, is_built_in
from pgzoo.base.info import PREFIX, as_number, merit
from pgzoo.base.options import seconds_in
from pgzoo.base.seeds import own_streams
from pgzoo.base.specs import PartSpec
from pgzoo.compiler.steps import Building
from pgzoo.learning.assembly import Assembly
from pgzoo.parallel import watchdog
from pgzoo.parallel.signals import DeferredSignals, OutOfPatience
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.events import (
    Event,
    Finished,
    Listener,
    Metrics,
    Notice,
    Progress,
    Result,
    Started,
    StopTraining,
)
from pgzoo.run_folder.writer import RunWriter
from pgzoo.training import advice
from pgzoo.training.compilation import FastSteps
from pgzoo.training.evaluation import Evaluation, Scorer
from pgzoo.training.job import Job
from pgzoo.training.runner import Runner
from pgzoo.training.tally import Tally
from pgzoo.training.trainer import Report
from pgzoo.training.warm_start import warm_start

_SECONDS_BETWEEN_PROGRESS = 0.1
_MOST_TIME_SAVING = 0.03
_EPISODES_BEFORE_ADVICE = 20


class Session:
    writer: RunWriter

    def __init__(
        self, plan: Plan, listeners: Sequence[Listener], fast: FastSteps | None = None
    ) -> None:
        self.plan, self.options = plan, plan.options
        self.listeners = list(listeners)
        self.job = Job(plan, fast)
        self.job.is_left_alone = all(each.package == "pgzoo" for each in plan.plugins) and all(
            is_built_in(getattr(each, "__module__", None)) for each in listeners
        )
        self.learner = self.job.learner
        self.runner: Runner = Assembly(plan, self.learner.parts).part("runner", Runner)
        self.tally = Tally()
        self._window = 20 if plan.provides(tags.REPLAY) else 100
        self._next_save, self._is_out_of_time = math.inf, False
        self._last: tuple[int, Evaluation] | None = None  # the latest in full, with its step
        self._told: set[str] = set()
        self._signals = DeferredSignals()
        self._listener_error: Exception | None = None

    def run(self, open_writer: Callable[[Plan], RunWriter], saved: dict[str, Any]) -> Result:
        """Train from a checkpoint's state, or from the start if `saved` is empty.

        The folder is opened only once all else is ready, so that a refusal leaves none behind.
        """
        with ExitStack() as stack:
            stack.enter_context(self.job.training())
            stack.enter_context(own_streams())
            stack.enter_context(watchdog.guarding())
            with closing(self.runner):
                inexact = self._start(saved)
                self.listeners += [stack.enter_context(self._logger(s)) for s in self.plan.loggers]
                self.writer = stack.enter_context(closing(open_writer(self.plan)))
                inexact += [f"{name} has changed since it began" for name in self.writer.changed]
                with self._signals as signals:
                    self._emit(
                        Started(self.plan, self.learner.agent, self.writer.path, self.tally.steps)
                    )
                    for note in self.plan.notes:
                        self._emit(Notice(note))
                    if inexact:
                        self._emit(Notice(f"This resume is inexact: {'; '.join(inexact)}."))
                    if self.plan.is_warm and not saved:
                        self._keep_the_start()
                    self._train()
                    self._raise_listener_error()
                    if self._is_out_of_time:
                        self._tell([f"--max-time has passed, at step {self.tally.steps:,}."])
                    if signals.received is not None:
                        return self._finish(None, interrupted=True)
            evaluation = self._evaluate(in_full=True)
            self._tell(advice.at_the_end(self.plan, self.tally, evaluation))
            if self.tally.episodes < _EPISODES_BEFORE_ADVICE:
                seen = dict.fromkeys([*self.tally.keys, *(evaluation.info if evaluation else ())])
                self._tell(advice.on_keys(self.plan, seen))
            self.writer.note_changed_data()
            for name in self.writer.changed:
                self._emit(Notice(f"While the run trained, {name} changed. Reports keep it apart."))
            return self._finish(evaluation)

    @contextmanager
    def _logger(self, spec: PartSpec) -> Iterator[Listener]:
        logger = Assembly(self.plan, self.learner.parts).build(spec)
        blamed = partial(blame, RunFailed, f"The {spec.full_name} failed")

        def listen(event: Event) -> None:
            with blamed():
                logger(event)

        try:
            yield listen
        finally:
            with blamed():
                logger.close()

    def _start(self, saved: dict[str, Any]) -> list[str]:
        if saved:
            self.learner.load_named_state(saved["learner"])
            self.tally = Tally(**saved["tally"])
        elif self.plan.is_warm:
            self.job.demos = warm_start(self.plan, self.learner)
        self.job.prepare(self._emit)
        if limit := self.options["max_time"]:
            self.job.deadline = time.time() + seconds_in(limit, "--max-time")
        # The trainers' state may hold a replay buffer, which should not stay in memory twice.
        inexact = self.runner.start(self.job, saved.pop("trainers", None))
        self.plan, self.options = self.job.plan, self.job.plan.options
        check, records = self._signals.check_patience, self.job.fast.scoring
        self._scorer = Scorer(self.plan, self.learner.agent, after_step=check, records=records)
        if saved.get("device", self.options["device"]) != self.options["device"]:
            inexact.append(f"it began on {saved['device']}, which draws other random numbers")
        saves_it = any(name.endswith("_extra_state") for name in saved.get("learner", ()))
        if saved and self.job.fast.python_state and not saves_it:
            inexact.append(f"{self.job.fast.python_state} is Python state, which was not saved")
        return inexact

    def _keep_the_start(self) -> None:
        """So that the run needs its sources no more, and its first score is on record."""
        self.job.demos = None
        if not self.plan.exclusive:
            self._log(evaluate=True)
        self._save()

    def _train(self) -> None:
        tally, options, signals = self.tally, self.options, self._signals
        first_step, next_progress = tally.steps, 0.0
        self._next_save = time.monotonic() + options["checkpoint_every"]
        while not self._over() and signals.received is None and self._listener_error is None:
            next_row, next_evaluation = self._next("log_every"), self._next("eval_every")
            self._count(self.runner.advance, min(next_row, next_evaluation))
            if tally.steps >= min(next_row, next_evaluation):
                self._log(evaluate=tally.steps >= next_evaluation)
            if (now := time.monotonic()) >= next_progress:
                next_progress = now + _SECONDS_BETWEEN_PROGRESS
                self._emit(self._progress())
            if now >= self._next_save and not self._over():
                self._count(self.runner.pause)
                self._save()
        self._count(self.runner.pause)
        signals.reached_safe_point()
        if self._over() and tally.steps > tally.logged_steps:
            self._log(evaluate=False)
        self._emit(self._progress())
        if tally.steps > first_step:
            self._save()

    def _over(self) -> bool:
        if self.tally.stopped_early or self.tally.steps >= self.options["steps"]:
            return True
        self._is_out_of_time = time.time() > self.job.deadline
        return self._is_out_of_time

    def _next(self, interval_name: str) -> int:
        """The next multiple of an interval, or a step that the run never reaches."""
        interval: int = self.options[interval_name] or self.options["steps"] + 1
        return (self.tally.logged_steps // interval + 1) * interval

    def _count(self, work: Callable[..., Report], *arguments: object) -> None:
        began = time.perf_counter() - Building.seconds
        report = work(*arguments)
        self.tally.seconds += time.perf_counter() - Building.seconds - began
        before = self.tally.episodes
        self.tally.add(report, self._window, self.options["stop_at"])
        if before < _EPISODES_BEFORE_ADVICE <= self.tally.episodes:
            self._tell(advice.on_keys(self.plan, self.tally.keys))
        for text in report.notices:
            self._emit(Notice(text))

    def _log(self, evaluate: bool) -> None:
        scalars = self.runner.metrics()
        if evaluate:
            self._count(self.runner.pause)
            if (evaluation := self._evaluate(in_full=self._over())) is not None:
                scalars = scalars | {"eval_return": evaluation.eval_return}
                scalars |= {f"eval_{PREFIX}{key}": mean for key, mean in evaluation.info.items()}
        row = self.tally.take_row(self.plan.env.tracked)
        row |= {name: value if math.isfinite(value) else None for name, value in scalars.items()}
        self._emit(Metrics(shown := dict(row)))
        added = {str(name): as_number(shown[name]) for name in shown if name not in row}
        self.writer.log(row | added, self.tally.seconds)

    def _evaluate(self, in_full: bool) -> Evaluation | None:
        if not (full := self.options["eval_episodes"]):
            return None
        if self._last and self._last[0] == self.tally.steps:
            return self._last[1]
        episodes = full if in_full else self.options["interim_episodes"] or full
        try:
            evaluation = self._scorer.score(episodes, is_interim=not in_full)
        except OutOfPatience:
            return None
        if evaluation.note:
            self._emit(Notice(evaluation.note))
        if episodes < full:  # a lucky few must not make the best checkpoint
            return evaluation
        self._last = (self.tally.steps, evaluation) if in_full else None
        found = merit(self.options["score"], evaluation.eval_return, evaluation.info)
        if found is not None:
            state = {"eval_return": evaluation.eval_return, "steps": self.tally.steps}
            self.writer.save_if_best(found, state | {"learner": self.learner.named_state()})
        return evaluation

    def _tell(self, texts: Iterable[str]) -> None:
        for text in texts:
            if text not in self._told:
                self._told.add(text)
                self._emit(Notice(text))

    def _progress(self) -> Progress:
        tally = self.tally
        info = tally.recent_info(self.plan.env.tracked)
        return Progress(tally.steps, tally.seconds, tally.recent_return, info)

    def _save(self) -> None:
        began = time.monotonic()
        if not all(parameter.isfinite().all() for parameter in self.learner.parameters()):
            raise RunFailed(
                f"The {self.plan.parts['updater']} made the weights NaN or infinite by step "
                f"{self.tally.steps:,}. Try a lower --lr."
            )
        state = {"learner": self.learner.named_state(), "tally": asdict(self.tally)}
        self.writer.save(
            state | {"device": self.options["device"], "trainers": self.runner.states()}
        )
        now, interval = time.monotonic(), self.options["checkpoint_every"]
        self._next_save = now + (interval and max(interval, (now - began) / _MOST_TIME_SAVING))

    def _finish(self, evaluation: Evaluation | None, interrupted: bool = False) -> Result:
        plan, tally = self.plan, self.tally
        result = Result(
            algo=plan.algo,
            env=plan.env.name,
            parts=plan.part_names,
            seed=self.options["seed"],
            steps=tally.steps,
            updates=tally.updates,
            episodes=tally.episodes,
            train_seconds=tally.seconds,
            train_return=tally.recent_return,
            eval_return=evaluation.eval_return if evaluation else None,
            eval_returns=evaluation.returns if evaluation else [],
            stopped_early=tally.stopped_early or self._is_out_of_time,
            interrupted=interrupted,
            weights_sha256=self.learner.weights_sha256(),
            run_dir=self.writer.path,
            cut_episodes=evaluation.cut_episodes if evaluation else 0,
            no_update=not tally.updates,
            info=evaluation.info if evaluation else {},
        )
        if not interrupted:
            self.writer.finish(result)
        self._emit(Finished(result))
        self._raise_listener_error()
        return result

    def _emit(self, event: Event) -> None:
        # A listener that draws random numbers must not change the run.
        with nullcontext() if self.job.is_left_alone else own_streams():
            for listener in self.listeners:
                try:
                    listener(event)
                except StopTraining:
                    self.tally.stopped_early = True
                except Exception as error:
                    self._listener_error = self._listener_error or error

    def _raise_listener_error(self) -> None:
        """It was held back until the run had been saved."""
        if self._listener_error is not None:
            raise self._listener_error
