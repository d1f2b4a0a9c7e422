"""Checks that every part gets, by training with it."""

import tempfile
from pathlib import Path

from pgzoo import tags
from pgzoo.authoring.checks.findings import Fault, Skip, Warn
from pgzoo.authoring.checks.tasks import Recall
from pgzoo.authoring.checks.testbed import Testbed
from pgzoo.base.seeds import own_streams
from pgzoo.compiler.program import NotCompilable
from pgzoo.learning.assembly import Assembly
from pgzoo.run_folder.events import Event, Metrics, StopTraining
from pgzoo.training.api import train_plan
from pgzoo.training.compilation import FastSteps, machine_for
from pgzoo.training.job import Job
from pgzoo.training.resuming import reopening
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
        train_plan(plan, folder, stop_halfway, progress=False)
        reopen, saved = reopening(folder)
        saved["tally"]["stopped_early"] = False
        resumed = Session(plan, []).run(reopen, saved)
    if resumed.steps != plan.options["steps"]:
        raise Fault(f"A run of {plan.options['steps']} steps took {resumed.steps}.")
    exact = not plan.provides(tags.WORKER_PROCESSES)
    if exact and resumed.weights_sha256 != bed.train(trace=False).weights_sha256:
        raise Fault(
            "A resumed run differs from an unbroken one, so some state is not saved. Keep it in "
            "buffers of a torch.nn.Module, or in a feed's state_dict."
        )


def compiled_agrees_with_eager(bed: Testbed) -> str:
    """Recording compares the record with the parts' own code, and native code with the record."""
    plan = bed.plan(compile="on" if bed.compile else "off")
    if plan.provides(tags.EAGER_ONLY):
        raise Skip("It says that it runs only eagerly.")
    fast = FastSteps()
    try:
        with own_streams(0):
            fast.record(plan, Assembly(plan).part("feed"))
    except NotCompilable as reason:
        raise Warn(f"It will run eagerly, which is slower: {reason}.") from reason
    if not bed.compile or machine_for(plan) is None:
        return "traced, but not compiled"
    for record in (fast.act, *fast.updates):
        if record and record.problem:
            raise Warn(f"It will run traced, which is slower: {record.problem}.")
    return "traced and compiled"


def learns_a_known_task(bed: Testbed) -> str:
    for budget in _BUDGETS:
        score = (
            bed.train(
                Recall, eval_episodes=42, compile="auto" if bed.compile else "off", **budget
            ).eval_return
            or 0
        )
        if score > 0.9:
            return f"scored {score:.2f}, where 1 is best"
    raise Fault(
        f"It scored {score:.2f} on a two-step task where chance gets 0.5 and the best is 1."
    )


def _require_one_process(bed: Testbed) -> None:
    if bed.plan().provides(tags.WORKER_PROCESSES):
        raise Skip("Worker processes interleave differently each time.")
