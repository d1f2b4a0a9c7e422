"""Records a run's two steps, the update and acting, and compiles them if that is worth it."""

from pathlib import Path

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.base.errors import Refused
from pgzoo.base.tensors import place
from pgzoo.compiler.assumptions import Assumptions
from pgzoo.compiler.cache import packages_for
from pgzoo.compiler.capture import capture, require_no_python_state
from pgzoo.compiler.program import NotCompilable, Program
from pgzoo.compiler.python_state import Place
from pgzoo.compiler.steps import RecordedStep
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import random_rows, trial_piece, trial_shape
from pgzoo.parts.kinds import Feed
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.events import Compiling, Listener, Notice

# Compiling takes about as long as it saves on this many updates.
UPDATES_WORTH_COMPILING = 100_000
# Samples × weights. A larger update is all arithmetic, and a trace would only cost memory.
_LARGEST_TRACED_UPDATE = 2**32

Captured = tuple[Program, Assumptions]


class FastSteps:
    """What was recorded and compiled. It pickles, so that workers need not do either again."""

    def __init__(self) -> None:
        self.programs: dict[str, Program] = {}
        self.packages: dict[str, Path] = {}
        self.assumptions: dict[str, Assumptions] = {}
        self.python_state = ""
        """Where a part was found to keep state that is not in a buffer."""

    def prepare(self, plan: Plan, learner: Learner, feed: Feed, emit: Listener) -> None:
        options, wish = plan.options, plan.options["compile"]
        compiling = wish == "on" or (wish == "auto" and _is_worth_compiling(plan, learner, feed))
        if learner.agent.device != "cpu":
            compiling = False
            if wish == "on":
                emit(Notice("Steps are compiled only for the CPU. These are traced."))
        if wish == "on" and not options["trace"]:
            raise Refused("--compile on compiles the trace, so it cannot go with --no-trace.")
        try:
            if options["trace"]:
                self.record(plan, feed, learner.agent.device)
                if compiling and self.programs:
                    self.compile(plan, emit)
        except NotCompilable as reason:
            self.python_state = reason.python_state
            if wish == "on":
                raise Refused(f"Cannot compile: {reason}. Use --compile off.") from reason
            if wish == "auto":
                emit(Notice(f"Running eagerly: {reason}."))

    def record(self, plan: Plan, feed: Feed, device: str = "cpu") -> None:
        """Both steps or neither: one that runs as Python may change what the other reads."""
        for part in plan.parts.values():
            if tags.EAGER_ONLY in part.provides:
                raise NotCompilable(f"the {part} says that it cannot be traced")
        learner = Learner(plan).move_to(device)  # a spare, because recording runs the steps
        shape = trial_shape(learner, feed.shape)
        work = learner.pieces_of(shape)[1] * sum(each.numel() for each in learner.parameters())
        if work > _LARGEST_TRACED_UPDATE and plan.options["compile"] != "on":
            return
        # Fresh statistics turn every observation into 0, which would hide differences.
        learner.agent.encoder.observe(random_rows(learner.agent, (8,)).numpy())
        if plan.provides(tags.WORKER_PROCESSES):
            learner.adopt(learner.copy_of_shared())
        acting, updates = _record_acting(plan, learner), _record_updates(learner, shape)
        # Batches that vary are few and large, and lose little.
        for name, captured in ({"act": acting} | (updates if feed.shape else {})).items():
            self.programs[name], self.assumptions[name] = captured

    def compile(self, plan: Plan, emit: Listener) -> None:
        threads, precision = plan.options["threads"], plan.options["precision"]
        programs = list(self.programs.values())
        paths = packages_for(programs, threads, precision, lambda: emit(Compiling()))
        self.packages = dict(zip(self.programs, paths, strict=True))

    def places_read(self, learner: Learner, *acting: object) -> dict[str, list[Place]]:
        """By each step. `acting` is the explorer and the memory."""
        return {n: each.places(_root(n, learner, *acting)) for n, each in self.assumptions.items()}

    def step(self, name: str, learner: Learner, *acting: object) -> RecordedStep:
        root = _root(name, learner, *acting)
        return RecordedStep(self.programs[name], root, self.packages.get(name))


def _is_worth_compiling(plan: Plan, learner: Learner, feed: Feed) -> bool:
    """From the plan alone, so that one command always gives the same weights."""
    if not (feed.shape and feed.steps_per_update) or plan.options["stop_at"] is not None:
        return False
    updates: float = (
        plan.options["steps"] / feed.steps_per_update * learner.pieces_of(feed.shape)[0]
    )
    return updates >= UPDATES_WORTH_COMPILING


def _root(name: str, learner: Learner, *acting: object) -> object:
    """What all the state of a step hangs from."""
    return (learner.agent, *acting) if name == "act" else learner


def _update_name(phase: int) -> str:
    return f"update {phase + 1}" if phase else "update"


def _record_updates(learner: Learner, shape: tuple[int, ...]) -> dict[str, Captured]:
    """One for each of the updater's phases."""
    # What `begin` changes in Python, a recorded step would never see.
    example = require_no_python_state("the update", lambda: trial_piece(learner, shape), learner)
    programs = {}
    for phase in range(learner.updater.period):
        learner.updater.phase = phase
        programs[_update_name(phase)] = capture(
            "the update",
            lambda *tensors: learner(example.like(tensors)),
            learner,
            lambda: trial_piece(learner, shape).tensors(),
        )
    return programs


def _record_acting(plan: Plan, learner: Learner) -> Captured:
    agent, envs = learner.agent, plan.options["envs"]
    explorer = Assembly(plan, learner.parts).part("explorer")
    place([explorer], agent.device)
    memory = agent.blank_memory(envs)

    def act(row: Tensor, step: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            results = agent(row, step, explorer, memory)
        return dict(zip(("output", "action", "sent"), results, strict=True))

    return capture(
        "acting",
        act,
        _root("act", learner, explorer, memory),
        lambda: [
            random_rows(agent, (envs,)).to(agent.device),
            torch.randint(2, (envs,)).to(agent.device),
        ],
    )
