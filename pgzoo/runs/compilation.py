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
from pgzoo.learning.trials import EPISODES_SHAPE, random_rows, trial_batch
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
        self.python_state = ""
        """Where a part was found to keep state that is not in a buffer."""

    def prepare(self, plan: Plan, feed: Feed, emit: Listener) -> None:
        """Writes what it decides for `compile` into the plan."""
        options, wish = plan.options, plan.options["compile"]
        compiling = wish == "on" or (wish == "auto" and _is_worth_compiling(plan, feed))
        if wish == "on" and not options["trace"]:
            raise Refused("--compile on compiles the trace, so it cannot go with --no-trace.")
        try:
            if options["trace"]:
                self.record(plan, feed)
                if compiling and self.programs:
                    self.compile(plan, emit)
        except NotCompilable as reason:
            self.python_state = reason.python_state
            if wish == "on":
                raise Refused(f"Cannot compile: {reason}. Use --compile off.") from reason
            if wish == "auto":
                emit(Notice(f"Running eagerly: {reason}."))
        options["compile"] = "on" if self.packages else "off"

    def record(self, plan: Plan, feed: Feed) -> None:
        """Both steps or neither: one that runs as Python may change what the other reads."""
        for part in plan.parts.values():
            if tags.EAGER_ONLY in part.provides:
                raise NotCompilable(f"the {part} says that it cannot be traced")
        learner = Learner(plan)  # a spare, because recording runs the steps
        shape = feed.shape or EPISODES_SHAPE
        weights = sum(parameter.numel() for parameter in learner.parameters())
        if math.prod(shape) * weights > _LARGEST_TRACED_UPDATE and plan.options["compile"] != "on":
            return
        # Fresh statistics turn every observation into 0, which would hide differences.
        learner.agent.encoder.observe(random_rows(learner.agent, (8,)).numpy())
        if plan.provides(tags.WORKER_PROCESSES):
            learner.adopt(learner.copy_of_shared())
        programs = {"act": _record_acting(plan, learner), "update": _record_update(learner, shape)}
        if feed.shape is None:
            del programs["update"]  # batches that vary are few and large, and lose little
        self.programs = programs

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


def _record_update(learner: Learner, shape: tuple[int, ...]) -> Program:
    kind = Rollout if len(shape) == 2 else Transitions
    return capture(
        "the update",
        lambda *tensors: learner(kind(*tensors)),
        learner,
        lambda: trial_batch(learner.agent, shape).tensors(),
    )


def _record_acting(plan: Plan, learner: Learner) -> Program:
    agent, envs = learner.agent, plan.options["envs"]
    explorer = Assembly(plan, learner.parts).part("explorer")

    def act(row: Tensor, step: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            return dict(zip(("output", "action", "sent"), agent(row, step, explorer), strict=True))

    return capture(
        "acting",
        act,
        (agent, explorer),
        lambda: [random_rows(agent, (envs,)), torch.randint(2, (envs,))],
    )
