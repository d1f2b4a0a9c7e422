from collections.abc import Iterator

from pgzoo import Collector, Feed, Rollout


class Episodes(Feed):
    def __init__(self, episodes: int | None, envs: int) -> None:
        self.count = episodes or envs

    def batches(self, collector: Collector) -> Iterator[Rollout]:
        if (rollout := collector.episodes(self.count)) is not None:
            yield rollout
