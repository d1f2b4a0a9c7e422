"""Records a run's steps on a spare learner, and checks their native code against the record."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.base.errors import Refused, blame
from pgzoo.base.seeds import own_streams
from pgzoo.base.tensors import place
from pgzoo.compiler.agreement import agree, check_native, outcome_of, storages_in
from pgzoo.compiler.assumptions import Assumptions
from pgzoo.compiler.capture import capture, require_no_python_state
from pgzoo.compiler.native.machine import Machine, machine_if, this_machine
from pgzoo.compiler.program import NotCompilable, Program
from pgzoo.compiler.python_state import state_of
from pgzoo.compiler.recorder import Step, count_calls
from pgzoo.compiler.steps import RecordedStep
from pgzoo.envs.tensor_batch import TensorBatch
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import (
    EPISODES_SHAPE,
    padded,
    random_rows,
    trial_batch,
    trial_piece,
    trial_shape,
)
from pgzoo.parts.batches import Rollout, Transitions
from pgzoo.parts.kinds import Explorer, Feed
from pgzoo.planning.plan import Plan
from pgzoo.training.actor import Actor, RandomActor
from pgzoo.training.env_batches import episode_cap, is_tensor_code, make_batch

# Samples × weights. A larger update is all arithmetic, and a trace would only cost memory.
_LARGEST_TRACED_UPDATE = 2**32
# Recording `begin` takes about as long as it saves on this many rollouts.
ROLLOUTS_WORTH_RECORDING = 128
# One of few calls is recorded in a moment, and then needs only a few rollouts.
_FEW_CALLS, _FEWEST_ROLLOUTS = 500, 12


class Record(NamedTuple):
    program: Program
    assumptions: Assumptions
    problem: str
    """Why its native code cannot be trusted, if it cannot."""

    def step(self, root: object, machine: Machine | None, *places: Any) -> RecordedStep:
        return RecordedStep(
            self.program, state_of(root), None if self.problem else machine, *places
        )


class FastSteps:
    """What was recorded. It pickles, so that workers need not record again."""

    def __init__(self) -> None:
        self.act: Record | None = None
        self.begin: Record | None = None
        self.env: Record | None = None
        self.updates: list[Record] = []
        """One for each of the updater's phases."""
        self.scoring: dict[int, Record] = {}
        """Of greedy acting, by its count of environments."""
        self.notices: list[str] = []
        self.python_state = ""
        """Where a part was found to keep state that is not in a buffer."""

    def prepare(self, plan: Plan, feed: Feed) -> None:
        wish, device = plan.options["compile"], plan.options["device"]
        if wish == "on" and not plan.options["trace"]:
            raise Refused("--compile on compiles the trace, so it cannot go with --no-trace.")
        if wish == "on" and device != "cpu":
            self.notices.append("Steps are compiled only for the CPU. These are traced.")
        try:
            if plan.options["trace"]:
                self.record(plan, feed)
        except NotCompilable as reason:
            self.python_state = reason.python_state
            if wish == "on":
                raise Refused(f"Cannot compile: {reason}. Use --compile auto.") from reason
            if wish == "auto":
                self.notices.append(f"Running eagerly: {reason}.")
        if is_tensor_code(plan):
            self._try_environment(plan)
        problems = [record.problem for record in (self.act, self.env, *self.updates) if record]
        if plan.is_native and isinstance(obstacle := this_machine(), str):
            problems = [obstacle]
        self.notices += [f"Running traced, which is slower: {p}." for p in problems if p][:1]

    def _try_environment(self, plan: Plan) -> None:
        envs = make_batch(plan, range(plan.options["envs"]), episode_cap(plan))
        assert isinstance(envs, TensorBatch)
        with blame(Refused, f"The environment '{plan.env.name}' failed on a trial step"):
            envs.reset(range(envs.count))
            envs.advance(*_trial_actions(envs))
        try:
            if plan.options["trace"]:
                self.env = record_stepping(envs, machine_if(plan.is_native))
        except NotCompilable as reason:
            if plan.options["compile"] == "on":
                raise Refused(f"Cannot compile: {reason}. Use --compile auto.") from reason
            self.notices.append(f"The environment runs as Python, which is slower: {reason}.")

    def record(self, plan: Plan, feed: Feed) -> None:
        """Acting and the update, or neither: one in Python may change what the other reads."""
        for part in plan.parts.values():
            if tags.EAGER_ONLY in part.provides:
                raise NotCompilable(f"the {part} says that it cannot be traced")
        learner = spare_learner(plan)
        shape = trial_shape(learner, feed.shape)
        if _is_too_large(plan, learner, learner.pieces_of(shape)[1]):
            return
        # Batches that vary are only tried here, and recorded when a size has become common.
        machine = machine_for(plan)
        act = record_acting(
            Actor(learner.agent, explorer_of(plan, learner), plan.options["envs"], machine)
        )
        self.updates, self.act = (
            record_updates(learner, shape, machine if feed.shape else None),
            act,
        )
        if machine and learner.in_minibatches and feed.shape and feed.steps_per_update:
            rollouts = plan.options["steps"] / plan.processes / feed.steps_per_update
            if not _is_too_large(plan, learner, 16 * math.prod(feed.shape)):
                # Torch's own threads would wait for each other on a busy machine.
                rollouts = math.inf if torch.get_num_threads() > 1 else rollouts
                with suppress(NotCompilable):  # it may be plain Python
                    self.begin = _record_begin(learner, feed.shape, machine, rollouts)


def machine_for(plan: Plan) -> Machine | None:
    """For the steps of parts, which may lie on a GPU."""
    return machine_if(plan.is_native and plan.options["device"] in ("cpu", "auto"))


def explorer_of(plan: Plan, learner: Learner) -> Explorer:
    explorer: Explorer = Assembly(plan, learner.parts).part("explorer")
    place([explorer], learner.agent.device)
    return explorer.eval() if isinstance(explorer, torch.nn.Module) else explorer


def spare_learner(plan: Plan) -> Learner:
    """Recording runs the steps, and so needs a learner that can be spoiled."""
    learner = Learner(plan).move_to(plan.options["device"].replace("auto", "cpu"))
    # Fresh statistics turn every observation into 0, which would hide differences.
    learner.agent.encoder.observe(random_rows(learner.agent, (8,)).numpy())
    if plan.provides(tags.WORKER_PROCESSES):
        learner.adopt(learner.copy_of_shared())
    return learner


def record_acting(actor: Actor) -> Record:
    agent, count = actor.agent, len(actor.row)

    def arguments() -> list[Tensor]:
        return [
            each.to(agent.device)
            for each in (random_rows(agent, (count,)), torch.randint(2, (count,)))
        ]

    machine = actor.machine if agent.device == "cpu" else None
    return _record("acting", actor.decide, actor.root, arguments, machine)


def record_stepping(envs: TensorBatch, machine: Machine | None) -> Record:
    machine = machine if envs.device == "cpu" else None
    step, arguments = envs.advance_with_plain_draws, partial(_trial_actions, envs)
    return _record("its step", step, envs.root, arguments, machine)


def _trial_actions(envs: TensorBatch) -> list[Tensor]:
    """Every other copy is also put just before its time limit, so that resets are tried."""
    envs.elapsed[::2] = envs.limit - 1
    actor = RandomActor(envs.spaces, envs.count, None, envs.device)
    actor.row.copy_(envs.tensors.observation)
    actor.act()
    return [actor.results["sent"], torch.ones_like(envs.tensors.terminated)]


def record_updates(
    learner: Learner, shape: tuple[int, ...], machine: Machine | None, pad: bool = False
) -> list[Record]:
    """For the pieces of a batch of this shape, or for shorter batches that are padded to it."""

    def piece() -> Transitions:
        return (
            padded(_trial_episodes(learner, shape[0] - 1), shape[0])
            if pad
            else trial_piece(learner, shape)
        )

    # What `begin` changes in Python, a recorded step would never see.
    example, records = require_no_python_state("the update", piece, learner), []
    for phase in range(learner.updater.period):
        learner.updater.phase = phase
        step = partial(_on_tensors, learner.forward, example)
        records.append(_record("the update", step, learner, lambda: piece().tensors(), machine))
    return records


def ignores_padding(learner: Learner) -> bool:
    """Whether the parts learn the same from whole episodes with padding after them as without."""
    with own_streams(0), suppress(Exception):
        batch = _trial_episodes(learner, EPISODES_SHAPE[0])
        storages = storages_in(state_of(learner))
        for phase in [*range(learner.updater.period)] * 2:
            learner.updater.phase = phase
            plain, longer = (
                outcome_of(partial(learner.forward, each), storages)
                for each in (batch, padded(batch, 64))
            )
            if not agree(longer, plain, storages):
                return False
            learner.forward(batch)
        return True
    return False


def _trial_episodes(learner: Learner, steps: int) -> Rollout:
    batch = trial_batch(learner.agent, (steps, 1))
    assert isinstance(batch, Rollout)
    batch.terminated[-1] = True
    return batch


def _record_begin(
    learner: Learner, shape: tuple[int, ...], machine: Machine, rollouts: float
) -> Record | None:
    step = partial(_on_tensors, learner.begin, trial_batch(learner.agent, shape))

    def arguments() -> list[Tensor]:
        return trial_batch(learner.agent, shape).tensors()

    if rollouts < _FEWEST_ROLLOUTS or (
        rollouts < ROLLOUTS_WORTH_RECORDING and count_calls(step, arguments()) > _FEW_CALLS
    ):
        return None
    return _record("begin", step, learner, arguments, machine)


def _on_tensors(step: Step, example: Transitions, *tensors: Tensor) -> Mapping[str, Tensor]:
    return step(example.like(tensors))


def _record(
    name: str,
    step: Step,
    root: object,
    arguments: Callable[[], Sequence[Tensor]],
    machine: Machine | None,
) -> Record:
    program, assumptions = capture(name, step, root, arguments)
    with own_streams(0):
        problem = check_native(program, root, arguments(), machine) if machine else ""
    return Record(program, assumptions, problem)


def _is_too_large(plan: Plan, learner: Learner, samples: int) -> bool:
    work = samples * sum(each.numel() for each in learner.parameters())
    return work > _LARGEST_TRACED_UPDATE and plan.options["compile"] != "on"
