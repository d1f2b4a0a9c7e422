"""The training loop of one rank among several, which all take each update together."""

import math
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter

from torch import Tensor

from pgzoo.parallel.pooling import pooling
from pgzoo.parallel.ranks import Ranks
from pgzoo.parts.batches import Transitions
from pgzoo.training.episode_log import Episode
from pgzoo.training.job import Job
from pgzoo.training.trainer import Report, Trainer


class LockstepTrainer(Trainer):
    """Ranks pool their gradients, their scaling and their budget. Rank 0 reports for all."""

    def __init__(self, job: Job, ranks: Ranks) -> None:
        super().__init__(job, ranks.index, ranks.count)
        self._ranks, self._budget = ranks, job.plan.options["steps"]
        self._statistics.exchange = ranks.exchange
        self._pieces, self._share, self._samples = 0, 1.0, 0.0
        self._episodes: list[tuple[int, Episode]] = []

    def report(self) -> Report:
        # In the order of their rounds, so that the metrics do not depend on when reports are due.
        episodes = sorted(chain(*self._ranks.collect(self._episodes)), key=itemgetter(0))
        self._episodes = []
        return Report(self._statistics.joint_steps, self.updates, [each for _, each in episodes])

    def _iterate(self) -> None:
        collector = self.collector
        left = self._budget - self._statistics.joint_steps
        collector.budget = collector.steps + -(-left // self._ranks.count)
        with pooling(self._weighted_mean):
            super()._iterate()

    def _halts(self, wish: bool) -> bool:
        collector = self.collector
        self._episodes += (
            (self._statistics.joint_steps, episode) for episode in collector.finished
        )
        collector.finished = []
        return self._anyone(wish)

    def _anyone(self, wish: bool) -> bool:
        return bool(self._ranks.exchange([wish]).any())

    def _batches(self) -> Iterator[Transitions]:
        """As many as every rank has. Whole episodes give each a batch of another size."""
        own = iter(super()._batches())
        while True:
            batch = next(own, None)
            shape = (0,) if batch is None else batch.reward.shape
            sizes = (0, 0) if batch is None else self.learner.pieces_of(shape)
            pieces, samples, steps = self._ranks.exchange([*sizes, math.prod(shape)]).unbind(1)
            self._pieces = int(pieces.min())
            if batch is None or not self._pieces:
                return
            self._share = sizes[1] / float(samples.sum())
            self._samples = float((steps / pieces).sum())
            yield batch

    def _samples_for_each_update(self, batch: Transitions) -> float:
        return self._samples

    def _most_pieces(self) -> int:
        return self._pieces

    def _weighted_mean(self, gradient: Tensor) -> Tensor:
        return self._ranks.add_up(gradient * self._share)
