from collections.abc import Iterator

from pgzoo import Collector, Feed, Rollout


class Segments(Feed):
    def __init__(self, rollout_steps: int, envs: int) -> None:
        self.length = rollout_steps
        self.shape = (rollout_steps, envs)
        self.steps_per_update = rollout_steps * envs

    def batches(self, collector: Collector) -> Iterator[Rollout]:
        yield collector.segment(self.length)

    def cycle(self, envs: int) -> int:
        return 1
