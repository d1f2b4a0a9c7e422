"""The running totals of a run, from which its metrics and its early stop follow."""

from dataclasses import dataclass, field
from statistics import fmean

from pgzoo.training.trainer import Report


@dataclass
class Tally:
    steps: int = 0
    updates: int = 0
    episodes: int = 0
    seconds: float = 0.0
    stopped_early: bool = False
    recent: list[float] = field(default_factory=list)
    """The returns of the latest episodes."""
    logged_steps: int = 0
    # Sums over the episodes since the last row of metrics.
    row_episodes: int = 0
    row_return: float = 0.0
    row_length: int = 0

    @property
    def recent_return(self) -> float | None:
        return fmean(self.recent) if self.recent else None

    def add(self, report: Report, window: int, stop_at: float | None) -> None:
        self.steps, self.updates = report.steps, report.updates
        self.episodes += len(report.episodes)
        self.row_episodes += len(report.episodes)
        for total_reward, length in report.episodes:
            self.row_return += total_reward
            self.row_length += length
            self.recent.append(total_reward)
        del self.recent[:-window]
        if stop_at is not None and len(self.recent) == window and fmean(self.recent) >= stop_at:
            self.stopped_early = True

    def take_row(self) -> dict[str, float | None]:
        count = self.row_episodes
        row = {
            "steps": self.steps,
            "updates": self.updates,
            "episodes": self.episodes,
            "return": self.row_return / count if count else None,
            "length": self.row_length / count if count else None,
            "recent_return": self.recent_return,
        }
        self.logged_steps = self.steps
        self.row_episodes, self.row_return, self.row_length = 0, 0.0, 0
        return row
