"""Checks that every part gets, by training with it."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from pgzoo import tags
from pgzoo.authoring.checks.findings import Fault, Skip, Warn
from pgzoo.authoring.checks.tasks import Recall
from pgzoo.authoring.checks.testbed import Testbed, learn
from pgzoo.base.seeds import own_streams
from pgzoo.compiler.program import NotCompilable
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import random_rows
from pgzoo.planning.plan import Plan
from pgzoo.run_folder import checkpoint
from pgzoo.run_folder.events import Event, Metrics, StopTraining
from pgzoo.run_folder.writer import RunWriter, checkpoint_path
from pgzoo.training.api import train_plan
from pgzoo.training.compilation import FastSteps
from pgzoo.training.job import Job
from pgzoo.training.live_steps import LiveSteps
from pgzoo.training.session import Session

# A quick try at a high learning rate, and then a patient one at the recipe's own.
_BUDGETS = (
    {"steps": 4200, "lr": 0.01, "critic_lr": 0.01, "updates_per_step": 0.15},
    {"steps": 28_000, "updates_per_step": 0.15, "batch_size": 64, "seed": 1},
)


def shapes_and_dtypes(bed: Testbed) -> str:
    """Every run begins by trying its parts one by one."""
    plan = bed.plan(trace=False)
    job = Job(plan)
    with job.training():
        job.prepare(lambda event: None)
    return f"in {plan.algo}, with {', '.join(plan.spaces.tags & _ACTIONS)}"


_ACTIONS = {tags.DISCRETE_ACTIONS, tags.CONTINUOUS_ACTIONS, tags.MIXED_ACTIONS}


def seeding(bed: Testbed) -> None:
    _require_one_process(bed)
    if bed.train(trace=False).weights_sha256 != bed.train(trace=False).weights_sha256:
        raise Fault(
            "Two runs with one seed ended with different weights. Draw random numbers from "
            "torch's global generator, and keep no state in globals."
        )


def state_survives_save_and_load(bed: Testbed) -> None:
    def stop_halfway(event: Event) -> None:
        if isinstance(event, Metrics) and (event.row["steps"] or 0) >= 350:
            raise StopTraining

    with tempfile.TemporaryDirectory() as name:
        folder, plan = Path(name), bed.plan(trace=False)
        train_plan(bed.plan(trace=False), folder, stop_halfway, progress=False)
        saved = checkpoint.read(checkpoint_path(folder, "latest"))
        saved["tally"]["stopped_early"] = False
        resumed = Session(plan, []).run(lambda plan: RunWriter(folder, plan, {}), saved)
    if resumed.steps != plan.options["steps"]:
        raise Fault(f"A run of {plan.options['steps']} steps took {resumed.steps}.")
    exact = not plan.provides(tags.WORKER_PROCESSES)
    if exact and resumed.weights_sha256 != bed.train(trace=False).weights_sha256:
        raise Fault(
            "A resumed run differs from an unbroken one, so some state is not saved. Keep it in "
            "buffers of a torch.nn.Module, or in a feed's state_dict."
        )


def compiled_agrees_with_eager(bed: Testbed) -> str:
    plan = bed.plan(compile="on" if bed.compile else "off", optimizer="sgd", lr_schedule="constant")
    if plan.provides(tags.EAGER_ONLY):
        raise Skip("It says that it runs only eagerly.")
    fast, feed = FastSteps(), Assembly(plan).part("feed")
    try:
        with own_streams(0):
            fast.record(plan, feed)
            if bed.compile:
                fast.compile(plan, lambda event: None)
    except NotCompilable as reason:
        raise Warn(f"It will run eagerly, which is slower: {reason}.") from reason
    if not bed.compile:
        return "traced, but not compiled"
    torch.testing.assert_close(
        _after_three_steps(plan, bed, fast),
        _after_three_steps(plan, bed, FastSteps()),
        rtol=1e-3,
        atol=1e-5,
    )
    return f"compiled: {', '.join(fast.packages)}"


def _after_three_steps(plan: Plan, bed: Testbed, fast: FastSteps) -> list[torch.Tensor]:
    learner, batch = Learner(plan), bed.batch()
    learner.agent.encoder.load_state_dict(bed.learner().agent.encoder.state_dict())
    if plan.provides(tags.WORKER_PROCESSES):
        learner.adopt(learner.copy_of_shared())
    envs, explorer = plan.options["envs"], Assembly(plan, learner.parts).part("explorer")
    steps = LiveSteps(fast, learner, explorer, learner.agent.blank_memory(envs))
    with own_streams(0):
        for _ in range(3):
            learn(learner, batch, steps.update)
        acted = steps.act(random_rows(learner.agent, (envs,)).numpy(), np.ones(envs, np.int64))
    return [*map(torch.tensor, acted), *learner.parameters(), *learner.buffers()]


def learns_a_known_task(bed: Testbed) -> str:
    for budget in _BUDGETS:
        score = bed.train(Recall, eval_episodes=42, **budget).eval_return or 0
        if score > 0.9:
            return f"scored {score:.2f}, where 1 is best"
    raise Fault(
        f"It scored {score:.2f} on a two-step task where chance gets 0.5 and the best is 1."
    )


def _require_one_process(bed: Testbed) -> None:
    if bed.plan().provides(tags.WORKER_PROCESSES):
        raise Skip("Worker processes interleave differently each time.")
