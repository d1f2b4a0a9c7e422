"""The running totals of a run, from which its metrics and its early stop follow."""

from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import fmean

from pgzoo.base.info import MOST_KEYS, PREFIX, Info, add_up, means, means_of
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
    row_info: dict[str, list[float]] = field(default_factory=dict)
    recent_infos: list[list[tuple[str, float]]] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """Those of `info` that have been seen. It has one past the limit, if there are more."""

    @property
    def recent_return(self) -> float | None:
        return fmean(self.recent) if self.recent else None

    def add(self, report: Report, window: int, stop_at: float | None) -> None:
        self.steps, self.updates = report.steps, report.updates
        self.episodes += len(report.episodes)
        self.row_episodes += len(report.episodes)
        for total_reward, length, info in report.episodes:
            if info or self.keys:
                self._add_info(info)
            self.row_return += total_reward
            self.row_length += length
            self.recent.append(total_reward)
        del self.recent[:-window], self.recent_infos[:-window]
        if stop_at is not None and len(self.recent) == window and fmean(self.recent) >= stop_at:
            self.stopped_early = True

    def recent_info(self, tracked: Collection[str]) -> dict[str, float]:
        return means_of([*map(dict, self.recent_infos)], tracked)

    def _add_info(self, info: Info) -> None:
        if len(self.keys) <= MOST_KEYS and not info.keys() <= set(self.keys):
            self.keys = [*dict.fromkeys([*self.keys, *info])][: MOST_KEYS + 1]
        if len(self.keys) > MOST_KEYS:
            info = {key: info[key] for key in self.keys[:MOST_KEYS] if key in info}
        add_up(self.row_info, info)
        self.recent_infos.append([*info.items()])

    def take_row(self, tracked: Collection[str]) -> dict[str, float | None]:
        count = self.row_episodes
        row = {
            "steps": self.steps,
            "updates": self.updates,
            "episodes": self.episodes,
            "return": self.row_return / count if count else None,
            "length": self.row_length / count if count else None,
            "recent_return": self.recent_return,
        }
        row |= {PREFIX + key: mean for key, mean in means(self.row_info, count, tracked).items()}
        self.logged_steps, self.row_info = self.steps, {}
        self.row_episodes, self.row_return, self.row_length = 0, 0.0, 0
        return row
