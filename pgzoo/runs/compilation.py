"""Records a run's two steps, the update and acting, and compiles them if that is worth it."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import fields
from pathlib import Path

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.compiler.cache import packages_for
from pgzoo.compiler.capture import capture
from pgzoo.compiler.program import NotCompilable, Program
from pgzoo.compiler.steps import CompiledStep, RecordedStep, TracedStep
from pgzoo.errors import Refused
from pgzoo.learning.agent import Act, Agent
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.rollout import Rollout, Transitions
from pgzoo.parts import Explorer, Feed
from pgzoo.planning.plan import Plan
from pgzoo.runs.collector import blank_rollout, tensors_of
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
                self._record(plan, feed, compiling)
            if compiling and self.programs:
                paths = packages_for(
                    list(self.programs.values()),
                    options["threads"],
                    options["precision"],
                    lambda: emit(Compiling()),
                )
                self.packages = dict(zip(self.programs, paths, strict=True))
        except NotCompilable as reason:
            if wish == "on":
                raise Refused(f"Cannot compile: {reason}. Use --compile off.") from reason
            if wish == "auto":
                emit(Notice(f"Running eagerly: {reason}."))
        options["compile"] = "on" if self.packages else "off"

    def update(self, learner: Learner) -> Update:
        """`learner.forward`, or the same but faster."""
        if "update" not in self.programs:
            return learner.forward
        step = self._step("update", learner)

        def update(batch: Transitions) -> Mapping[str, Tensor]:
            tensors = tensors_of(batch)
            if not step.fits(tensors):  # such as the last, short batch of a run
                return learner.forward(batch)
            return dict(zip(step.output_names, step(*tensors), strict=True))

        return update

    def act(self, agent: Agent, explorer: Explorer) -> Act:
        return (
            self._step("act", (agent, explorer))
            if "act" in self.programs
            else agent.acting(explorer)
        )

    def _step(self, name: str, root: object) -> RecordedStep:
        if name in self.packages:
            return CompiledStep(self.programs[name], root, self.packages[name])
        return TracedStep(self.programs[name], root)

    def _record(self, plan: Plan, feed: Feed, compiling: bool) -> None:
        learner = Learner(plan)  # a spare, because recording runs the steps
        if plan.provides(tags.WORKER_PROCESSES):
            learner.adopt(deepcopy([tensor.detach() for tensor in learner.shared_tensors()]))
        eager = [part for part in plan.parts.values() if tags.EAGER_ONLY in part.provides]
        if not any(part.kind in ("policy", "explorer", "network") for part in eager):
            with suppress(NotCompilable):  # acting is the smaller cost, so it stops nothing
                self.programs["act"] = _record_acting(plan, learner.agent)
        if eager:
            raise NotCompilable(f"the {eager[0]} says that it cannot be traced")
        weights = sum(parameter.numel() for parameter in learner.parameters())
        if feed.shape and (compiling or math.prod(feed.shape) * weights < _LARGEST_TRACED_UPDATE):
            self.programs["update"] = _record_update(learner, feed.shape)


def _is_worth_compiling(plan: Plan, feed: Feed) -> bool:
    """From the plan alone, so that one command always gives the same weights."""
    if feed.steps_per_update is None or plan.options["stop_at"] is not None:
        return False
    updates: float = plan.options["steps"] / feed.steps_per_update
    return updates >= UPDATES_WORTH_COMPILING


def _record_update(learner: Learner, shape: tuple[int, ...]) -> Program:
    kind = Rollout if len(shape) == 2 else Transitions

    def trial_batch() -> list[Tensor]:
        return _scrambled(tensors_of(blank_rollout(learner.agent, shape))[: len(fields(kind))])

    try:
        return capture(lambda *tensors: learner(kind(*tensors)), learner, trial_batch)
    except NotCompilable as error:
        raise NotCompilable(f"the update cannot be traced, because {error}") from error


def _record_acting(plan: Plan, agent: Agent) -> Program:
    explorer = Assembly(plan).part("explorer")

    def act(row: Tensor, step: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            return dict(zip(("output", "action", "sent"), agent(row, step, explorer), strict=True))

    def trial_step() -> list[Tensor]:
        blank = blank_rollout(agent, (plan.options["envs"],))
        return _scrambled([blank.observation, blank.step])

    return capture(act, (agent, explorer), trial_step)


def _scrambled(tensors: list[Tensor]) -> list[Tensor]:
    """Random numbers and flags. Indices stay 0, which is always valid."""
    for tensor in tensors:
        if tensor.is_floating_point():
            tensor.normal_()
        elif tensor.dtype == torch.bool:
            tensor.bernoulli_(0.2)
    return tensors
