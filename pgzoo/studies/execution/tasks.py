"""One run of a study, as a value that any process can be handed, and the news of it.

It is light to import, since a process that only passes tasks on has no use for torch.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pgzoo.base.options import Option
from pgzoo.discovery.user_files import Code
from pgzoo.parallel.processes import pack
from pgzoo.run_folder.events import Metrics, Notice, Progress, Result
from pgzoo.studies.execution.needs import Needs

if TYPE_CHECKING:
    from pgzoo.planning.plan import Plan
    from pgzoo.run_folder.provenance import Loaded


STALL_TIMEOUT = Option(
    "stall_timeout", float, 600.0, "Seconds without a step after which a run fails.", above=0
)
_ALL_CORES = 2**20


@dataclass(frozen=True, eq=False)
class Task:
    packed_plan: bytes
    needs: Needs
    cores: int
    seed: int
    folder: Path
    loaded: Loaded
    stall_timeout: float
    sends_metrics: bool = False
    refusal_here: str | None = None
    """Why the study's own machine could not run it, though a cluster's may."""

    @classmethod
    def of(
        cls,
        plan: Plan,
        folder: Path,
        loaded: Loaded | None = None,
        stall_timeout: float = STALL_TIMEOUT.default,
    ) -> Task:
        """Builds the parts, so that what they refuse is refused before any run starts.

        What depends on the machine is settled here, as a single run settles it: `threads`, which
        can change the weights, and the full paths that the run's config will give its files.
        """
        from pgzoo.planning.config import beside
        from pgzoo.run_folder.provenance import loaded_by
        from pgzoo.training.hardware import device_refusal
        from pgzoo.training.job import Job

        loaded = loaded or loaded_by(plan)
        named = beside(Path.cwd(), {"env": plan.env.given, "wrappers": plan.env.given_wrappers})
        env = replace(plan.env, given=named["env"], given_wrappers=tuple(named["wrappers"]))
        plan = replace(plan, env=env, task=beside(Path.cwd(), dict(plan.task)))
        plan = plan.with_options(threads=Job(plan).threads)
        options = plan.options
        cores = plan.processes * max(options["threads"], options["env_processes"])
        cores = _ALL_CORES if plan.exclusive else cores
        met: list[Code] = []
        packed = pack(plan, met)
        task = cls(
            packed,
            Needs.of(plan, met),
            cores,
            options["seed"],
            folder.absolute(),
            loaded,
            stall_timeout,
        )
        return replace(task, refusal_here=device_refusal(plan))


@dataclass(frozen=True)
class Failed:
    reason: str


class Killed(Failed):
    """From outside, perhaps with its whole machine, so the run itself may be sound."""


# A task's last news is its `Result`, or `Failed`. The rest is for display and for pruning.
News = Progress | Metrics | Notice | Result | Failed
