"""Records a run's two steps, the update and acting, and compiles them if that is worth it."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.compiler.cache import packages_for
from pgzoo.compiler.capture import capture
from pgzoo.compiler.program import NotCompilable, Program
from pgzoo.compiler.steps import RecordedStep
from pgzoo.errors import Refused
from pgzoo.learning.agent import Act, Agent
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.rollout import Rollout, Transitions
from pgzoo.learning.trials import random_rows, trial_batch
from pgzoo.parts import Explorer, Feed
from pgzoo.planning.plan import Plan
from pgzoo.runs.events import Compiling, Listener, Notice

# Compiling takes about as long as it saves on this many updates.
UPDATES_WORTH_COMPILING = 100_000
# Samples × weights. A larger update is all arithmetic, and a trace would only cost memory.
_LARGEST_TRACED_UPDATE = 2**32

Update = Callable[[Transitions], Mapping[str, Tensor]]


class FastSteps:
    """What was recorded and compiled. It pickles, so that workers need not do either again."""

    def __init__(self) -> None:
        self.programs: dict[str, Program] = {}
        self.packages: dict[str, Path] = {}

    def prepare(self, plan: Plan, feed: Feed, emit: Listener) -> None:
        """Writes what it decides for `compile` into the plan."""
        options, wish = plan.options, plan.options["compile"]
        compiling = wish == "on" or (wish == "auto" and _is_worth_compiling(plan, feed))
        if wish == "on" and not options["trace"]:
            raise Refused("--compile on compiles the trace, so it cannot go with --no-trace.")
        try:
            if options["trace"]:
                self.record(plan, feed)
                if compiling:
                    self.compile(plan, emit)
        except NotCompilable as reason:
            if wish == "on":
                raise Refused(f"Cannot compile: {reason}. Use --compile off.") from reason
            if wish == "auto":
                emit(Notice(f"Running eagerly: {reason}."))
        options["compile"] = "on" if self.packages else "off"

    def record(self, plan: Plan, feed: Feed) -> None:
        """Raises `NotCompilable`, after recording as much as it can."""
        learner = Learner(plan)  # a spare, because recording runs the steps
        # Fresh statistics turn every observation into 0, which would hide differences.
        learner.agent.encoder.observe(random_rows(learner.agent, (8,)).numpy())
        if plan.provides(tags.WORKER_PROCESSES):
            learner.adopt(learner.copy_of_shared())
        failures = []
        for name, kinds, recorder in (
            ("act", ("policy", "explorer", "network"), _record_acting),
            ("update", plan.parts, _record_update),
        ):
            eager = [plan.parts[k] for k in kinds if tags.EAGER_ONLY in plan.parts[k].provides]
            try:
                if eager:
                    raise NotCompilable(f"the {eager[0]} says so")
                if program := recorder(plan, learner, feed):
                    self.programs[name] = program
            except NotCompilable as reason:
                failures.append(f"the {name} step cannot be traced, because {reason}")
        if failures:
            raise NotCompilable(failures[-1])

    def compile(self, plan: Plan, emit: Listener) -> None:
        threads, precision = plan.options["threads"], plan.options["precision"]
        programs = list(self.programs.values())
        paths = packages_for(programs, threads, precision, lambda: emit(Compiling()))
        self.packages = dict(zip(self.programs, paths, strict=True))

    def update(self, learner: Learner) -> Update:
        """`learner.forward`, or the same but faster."""
        if "update" not in self.programs:
            return learner.forward
        step = self._step("update", learner)

        def update(batch: Transitions) -> Mapping[str, Tensor]:
            arrays = batch.arrays
            if not step.fits(arrays):  # such as a run's last, short batch
                return learner.forward(batch)
            step(*arrays)
            return step.outputs

        return update

    def act(self, agent: Agent, explorer: Explorer) -> Act:
        if "act" not in self.programs:
            return agent.acting(explorer)
        return self._step("act", (agent, explorer))

    def _step(self, name: str, root: object) -> RecordedStep:
        return RecordedStep(self.programs[name], root, self.packages.get(name))


def _is_worth_compiling(plan: Plan, feed: Feed) -> bool:
    """From the plan alone, so that one command always gives the same weights."""
    if feed.steps_per_update is None or plan.options["stop_at"] is not None:
        return False
    updates: float = plan.options["steps"] / feed.steps_per_update
    return updates >= UPDATES_WORTH_COMPILING


def _record_update(plan: Plan, learner: Learner, feed: Feed) -> Program | None:
    """Batches that vary in size are few and large, so they lose little by running eagerly."""
    shape, weights = feed.shape, sum(parameter.numel() for parameter in learner.parameters())
    if shape is None or math.prod(shape) * weights > _LARGEST_TRACED_UPDATE:
        return None
    kind = Rollout if len(shape) == 2 else Transitions
    return capture(
        lambda *tensors: learner(kind(*tensors)),
        learner,
        lambda: trial_batch(learner.agent, shape).tensors(),
    )


def _record_acting(plan: Plan, learner: Learner, feed: Feed) -> Program | None:
    agent, explorer, envs = learner.agent, Assembly(plan).part("explorer"), plan.options["envs"]

    def act(row: Tensor, step: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            return dict(zip(("output", "action", "sent"), agent(row, step, explorer), strict=True))

    return capture(
        act, (agent, explorer), lambda: [random_rows(agent, (envs,)), torch.randint(2, (envs,))]
    )
