"""One run of a study, as a value that any process can be handed."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pgzoo import tags
from pgzoo.planning.plan import Plan
from pgzoo.processes import pack
from pgzoo.runs.events import Listener, Result
from pgzoo.runs.job import Job
from pgzoo.runs.session import Session
from pgzoo.storage.reader import SavedRun
from pgzoo.storage.writer import RunWriter, locked, make_folder


@dataclass(frozen=True)
class Task:
    packed_plan: bytes
    cores: int
    seed: int
    folder: Path

    @classmethod
    def of(cls, plan: Plan, folder: Path) -> "Task":
        """Builds the parts, so that what they refuse is refused before any run starts.

        `threads` is settled here as a single run settles it, because it can change the weights.
        """
        plan = replace(plan, options=dict(plan.options))
        Job(plan)
        options = plan.options
        loops = options.get("workers", 1) if plan.provides(tags.WORKER_PROCESSES) else 1
        cores = loops * max(options["threads"], options["env_processes"])
        return cls(pack(plan), cores, options["seed"], folder.absolute())


def perform(task: Task, listeners: Sequence[Listener] = ()) -> Result:
    """Train the run, from its checkpoint if an earlier attempt left one."""
    plan: Plan = pickle.loads(task.packed_plan)
    plan.options["seed"] = task.seed
    folder = task.folder
    state = {}
    with locked(make_folder(plan, folder)):
        if (folder / "config.toml").exists():
            saved = SavedRun(folder, "resume")
            state = saved.read(name) if (name := saved.checkpoint_name("latest")) else {}
        sizes = state.get("log_sizes", {})
        return Session(plan, listeners).run(lambda: RunWriter(folder, plan, sizes), state)
