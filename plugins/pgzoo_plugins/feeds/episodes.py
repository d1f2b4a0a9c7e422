from collections.abc import Iterator

from pgzoo import Collector, Feed, Plan, Rollout, tags


class Episodes(Feed):
    def __init__(self, plan: Plan, episodes: int | None, envs: int) -> None:
        self.group = plan.options["group_size"] if plan.provides(tags.SHARED_STARTS) else 1
        self.count = -(-(episodes or envs) // self.group) * self.group

    def batches(self, collector: Collector) -> Iterator[Rollout]:
        if (rollout := collector.episodes(self.count, self.group)) is not None:
            yield rollout
