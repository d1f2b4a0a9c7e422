"""Counts steps and whole episodes in tensors, from which Python collects them now and then."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from pgzoo.base.info import Info
from pgzoo.base.tensors import quick_view

_STEPS_ON_A_CPU, _STEPS_ON_A_GPU = 2**14, 2**20


class Episode(NamedTuple):
    total_reward: float
    length: int
    info: Info = {}  # noqa: RUF012 (it is never changed)
    """The numbers in its last `info`, and the sums of the tracked keys."""


class EpisodeLog:
    """It has room for `capacity` rows. A game's return is the mean over the agents that played."""

    def __init__(self, elapsed: Tensor, agents: int) -> None:
        """`elapsed` holds each running episode's steps, and is kept up to date here."""
        self.elapsed, self.totals, self._agents = elapsed, elapsed.double() * 0, agents
        self.capacity = max(
            1, (_STEPS_ON_A_CPU if elapsed.is_cpu else _STEPS_ON_A_GPU) // len(elapsed)
        )
        self._logs = [t.new_zeros(self.capacity, len(t)) for t in (self.totals, elapsed)]
        # Since the last collection: rows, steps and ended episodes.
        self._counts = elapsed.new_zeros(3)
        self._quick = [quick_view(each) for each in (self._counts, *self._logs)]

    @property
    def has_episodes(self) -> Tensor:
        return self._counts[2] > 0

    @property
    def steps(self) -> int:
        """Since the last collection."""
        return int(self._quick[0][1])

    def add(self, reward: Tensor, taken: Tensor, over: Tensor) -> None:
        """Tensor code for each row."""
        row, steps, episodes = self._counts.split(1)  # type: ignore[no-untyped-call]
        gains = (reward, taken)
        for running, log, gain in zip((self.totals, self.elapsed), self._logs, gains, strict=True):
            log.index_copy_(0, row, running.add_(gain).masked_fill(~over, 0)[None])
            running.masked_fill_(over, 0)
        row.add_(1)
        steps.add_(taken.sum())
        episodes.add_(over.sum())

    def collect(self) -> tuple[int, list[Episode], Sequence[int]]:
        """The steps and the episodes since the last time, and the game of each episode."""
        counts, totals, lengths = self._quick
        rows, steps, any_ended = counts.tolist()
        counts[:] = 0
        if not any_ended:
            return steps, [], []
        totals, lengths = (np.asarray(_on_cpu(log[:rows])) for log in (totals, lengths))
        if self._agents > 1:
            totals, lengths = (log.reshape(rows, -1, self._agents) for log in (totals, lengths))
            totals, lengths = totals.sum(2) / (lengths > 0).sum(2).clip(1), lengths.max(2)
        ended = lengths.nonzero()
        episodes = map(Episode, totals[ended].tolist(), lengths[ended].tolist(), strict=True)
        return steps, [*episodes], ended[1].tolist()

    def forget(self, indices: Sequence[int]) -> None:
        quick_view(self.totals)[[*indices]] = quick_view(self.elapsed)[[*indices]] = 0


def _on_cpu(log: object) -> object:
    return log.cpu() if isinstance(log, Tensor) else log
