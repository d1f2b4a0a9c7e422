"""What a runner must do. Unlike the other kinds, it stands above the training loop."""

from abc import ABC, abstractmethod
from typing import Any

from pgzoo.training.job import Job
from pgzoo.training.trainer import Report


class Runner(ABC):
    """Runs `Trainer`s somewhere. Between calls, the job's learner holds the current weights."""

    @abstractmethod
    def start(self, job: Job, states: list[Any] | None) -> list[str]:
        """Get ready to train, from saved `states` if given. Return what resumes inexactly."""

    @abstractmethod
    def advance(self, until: int) -> Report:
        """Train for a moment: a tenth of a second or so, or until the run has `until` steps."""

    @abstractmethod
    def metrics(self) -> dict[str, float]:
        """The scalars of the latest update."""

    @abstractmethod
    def pause(self) -> Report:
        """Hold all training still until the next `advance`, and report what was done meanwhile."""

    @abstractmethod
    def states(self) -> list[Any]:
        """The `state_dict` of each paused trainer."""

    @abstractmethod
    def close(self) -> None:
        """Release everything, whatever has failed before."""
