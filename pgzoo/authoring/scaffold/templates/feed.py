from collections.abc import Iterator

import pgzoo


class GrowingSegments(pgzoo.Feed):
    """Short segments at first, for quick updates, and longer ones later, for less bias."""

    def __init__(self, longest_segment: int) -> None:
        self.longest = longest_segment

    def batches(self, collector: pgzoo.Collector) -> Iterator[pgzoo.Rollout]:
        progress = collector.steps / collector.budget
        yield collector.segment(1 + int(progress * self.longest))
