from collections.abc import Iterator

from pgzoo import Baseline, Collector, Feed, Rollout


class Episodes(Feed):
    def __init__(self, episodes: int | None, envs: int, baseline: Baseline | None = None) -> None:
        self.group = baseline.group_size if baseline else 1
        self.count = -(-(episodes or envs) // self.group) * self.group

    def batches(self, collector: Collector) -> Iterator[Rollout]:
        if (rollout := collector.episodes(self.count, self.group)) is not None:
            yield rollout
