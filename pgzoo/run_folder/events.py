"""What a run tells its listeners. Progress bars, loggers and callbacks all get the same events."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pgzoo.learning.agent import Agent
    from pgzoo.planning.plan import Plan


class StopTraining(Exception):
    """Raise this in a callback to end the run early. It is saved and evaluated as usual."""


@dataclass(frozen=True)
class Result:
    algo: str
    env: str
    parts: dict[str, str]
    seed: int
    steps: int
    updates: int
    episodes: int
    train_seconds: float
    """First step to last, without start-up, compilation and evaluation."""
    train_return: float | None
    """The mean of the latest training episodes."""
    eval_return: float | None
    """The mean undiscounted return of greedy actions on fresh episodes."""
    eval_returns: list[float]
    stopped_early: bool
    interrupted: bool
    weights_sha256: str
    run_dir: Path
    cut_episodes: int = 0
    """How many of `eval_returns` are of episodes that were cut at `--episode-cap`."""
    no_update: bool = False
    """Whether the run ended before its first update, so that its policy is untrained."""
    info: dict[str, float] = field(default_factory=dict)
    """The mean of each number in the environment's `info`, over the scored episodes."""

    @property
    def metrics(self) -> list[dict[str, float | None]]:
        """The rows of `metrics.jsonl`."""
        return [*map(json.loads, (self.run_dir / "metrics.jsonl").read_bytes().splitlines())]

    def _repr_png_(self) -> bytes | None:
        """So that a notebook draws its learning curve, for as long as its folder is there."""
        from pgzoo.run_folder.picture import picture_of

        score = "" if self.eval_return is None else f": greedy return {self.eval_return:,.4g}"
        title = f"{self.algo} on {self.env}{score}"
        is_there = (self.run_dir / "metrics.jsonl").exists()
        return picture_of(self.run_dir, title, self.steps, self.eval_return) if is_there else None

    def __fspath__(self) -> str:
        """So a result stands for its folder: `pgzoo.load(result)`."""
        return str(self.run_dir)


@dataclass(frozen=True)
class Compiling:
    """Sent before `Started`, under `--compile on`."""


@dataclass(frozen=True)
class Started:
    plan: "Plan"
    agent: "Agent"
    """The live agent, which changes as the run learns."""
    run_dir: Path
    steps: int
    """More than 0 when the run is resumed."""


@dataclass(frozen=True)
class Progress:
    """Sent several times a second."""

    steps: int
    seconds: float
    recent_return: float | None
    info: dict[str, float] = field(default_factory=dict)
    """Means over the same recent episodes."""


@dataclass(frozen=True)
class Metrics:
    """One row of `metrics.jsonl`. A number that a callback adds to it is logged too."""

    row: dict[str, float | None]


@dataclass(frozen=True)
class Notice:
    """Something that the user should read."""

    text: str


@dataclass(frozen=True)
class Finished:
    result: Result


Event = Compiling | Started | Progress | Metrics | Notice | Finished
Listener = Callable[[Event], object]
