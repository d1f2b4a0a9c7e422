"""Checks that every part gets, by training with it."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from pgzoo import tags
from pgzoo.checks.findings import Fault, Skip, Warn
from pgzoo.checks.host import Host, learn
from pgzoo.checks.tasks import Recall
from pgzoo.compiler.program import NotCompilable
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.trials import random_rows
from pgzoo.planning.plan import Plan
from pgzoo.runs.api import train_plan
from pgzoo.runs.compilation import FastSteps
from pgzoo.runs.events import Event, Metrics, StopTraining
from pgzoo.runs.job import Job
from pgzoo.runs.live_steps import LiveSteps
from pgzoo.runs.session import Session
from pgzoo.seeds import own_streams
from pgzoo.storage import checkpoint
from pgzoo.storage.writer import RunWriter, checkpoint_path

# A quick try at a high learning rate, and then a patient one at the recipe's own.
_BUDGETS = (
    {"steps": 4200, "lr": 0.01, "critic_lr": 0.01, "updates_per_step": 0.15},
    {"steps": 28_000, "updates_per_step": 0.15, "batch_size": 64, "seed": 1},
)


def shapes_and_dtypes(host: Host) -> str:
    """Every run begins by trying its parts one by one."""
    plan = host.plan(trace=False)
    job = Job(plan)
    with job.training():
        job.prepare(lambda event: None)
    return f"in {plan.algo}, with {', '.join(plan.spaces.tags & _ACTIONS)}"


_ACTIONS = {tags.DISCRETE_ACTIONS, tags.CONTINUOUS_ACTIONS, tags.MIXED_ACTIONS}


def seeding(host: Host) -> None:
    _require_one_process(host)
    if host.train(trace=False).weights_sha256 != host.train(trace=False).weights_sha256:
        raise Fault(
            "Two runs with one seed ended with different weights. Draw random numbers from "
            "torch's global generator, and keep no state in globals."
        )


def state_survives_save_and_load(host: Host) -> None:
    def stop_halfway(event: Event) -> None:
        if isinstance(event, Metrics) and (event.row["steps"] or 0) >= 350:
            raise StopTraining

    with tempfile.TemporaryDirectory() as name:
        folder, plan = Path(name), host.plan(trace=False)
        train_plan(host.plan(trace=False), folder, stop_halfway, progress=False)
        saved = checkpoint.read(checkpoint_path(folder, "latest"))
        saved["tally"]["stopped_early"] = False
        resumed = Session(plan, []).run(lambda: RunWriter(folder, plan, {}), saved)
    if resumed.steps != plan.options["steps"]:
        raise Fault(f"A run of {plan.options['steps']} steps took {resumed.steps}.")
    exact = not plan.provides(tags.WORKER_PROCESSES)
    if exact and resumed.weights_sha256 != host.train(trace=False).weights_sha256:
        raise Fault(
            "A resumed run differs from an unbroken one, so some state is not saved. Keep it in "
            "buffers of a torch.nn.Module, or in a feed's state_dict."
        )


def compiled_agrees_with_eager(host: Host) -> str:
    plan = host.plan(
        compile="on" if host.compile else "off", optimizer="sgd", lr_schedule="constant"
    )
    if plan.provides(tags.EAGER_ONLY):
        raise Skip("It says that it runs only eagerly.")
    fast, feed = FastSteps(), Assembly(plan).part("feed")
    try:
        with own_streams(0):
            fast.record(plan, feed)
            if host.compile:
                fast.compile(plan, lambda event: None)
    except NotCompilable as reason:
        raise Warn(f"It will run eagerly, which is slower: {reason}.") from reason
    if not host.compile:
        return "traced, but not compiled"
    torch.testing.assert_close(
        _after_three_steps(plan, host, fast),
        _after_three_steps(plan, host, FastSteps()),
        rtol=1e-3,
        atol=1e-5,
    )
    return f"compiled: {', '.join(fast.packages)}"


def _after_three_steps(plan: Plan, host: Host, fast: FastSteps) -> list[torch.Tensor]:
    learner, batch = Learner(plan), host.batch()
    learner.agent.encoder.load_state_dict(host.learner().agent.encoder.state_dict())
    if plan.provides(tags.WORKER_PROCESSES):
        learner.adopt(learner.copy_of_shared())
    envs, explorer = plan.options["envs"], Assembly(plan, learner.parts).part("explorer")
    steps = LiveSteps(fast, learner, explorer, learner.agent.blank_memory(envs))
    with own_streams(0):
        for _ in range(3):
            learn(learner, batch, steps.update)
        acted = steps.act(random_rows(learner.agent, (envs,)).numpy(), np.ones(envs, np.int64))
    return [*map(torch.tensor, acted), *learner.parameters(), *learner.buffers()]


def learns_a_known_task(host: Host) -> str:
    for budget in _BUDGETS:
        score = host.train(Recall, eval_episodes=42, **budget).eval_return or 0
        if score > 0.9:
            return f"scored {score:.2f}, where 1 is best"
    raise Fault(
        f"It scored {score:.2f} on a two-step task where chance gets 0.5 and the best is 1."
    )


def _require_one_process(host: Host) -> None:
    if host.plan().provides(tags.WORKER_PROCESSES):
        raise Skip("Worker processes interleave differently each time.")
