"""Cuts a rollout into shuffled minibatches, all of one shape, so that their step can be traced."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.tensors import quick_view
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.steps import RepeatedFor
from pgzoo.parts.batches import Minibatch, Rollout
from pgzoo.parts.kinds import MinibatchUpdater

REWARDS = "the rewards"


def minibatch_shape(shape: tuple[int, ...], size: int, horizon: int) -> tuple[int, int, int]:
    """The length of a minibatch's sequences, how many it has, and the minibatches in an epoch."""
    steps, columns = shape
    length = min(horizon, steps, size)
    sequences = -(-steps // length) * columns
    count = min(size // length, sequences)
    return length, count, -(-sequences // count)


class Minibatches:
    """Each overwrites the last. Where sizes do not divide, an epoch ends with some steps again."""

    def __init__(self, updater: MinibatchUpdater, horizon: int, machine: Machine | None) -> None:
        self._updater, self._horizon = updater, horizon
        self._gather = RepeatedFor(_Source.gather, machine)
        self._source: _Source | None = None

    def of(self, rollout: Rollout, begun: Mapping[str, Tensor]) -> Iterator[Minibatch]:
        """`begun` is what `Learner.begin` gave."""
        return (self.next() for count in self.epochs(rollout, begun) for _ in range(count))

    def epochs(self, rollout: Rollout, begun: Mapping[str, Tensor]) -> Iterator[int]:
        """Shuffles for each epoch, and yields how many times `next` is then due."""
        steps, columns = rollout.reward.shape
        size = self._updater.batch_size
        length, count, per_epoch = minibatch_shape((steps, columns), size, self._horizon)
        notes = {name: result.detach() for name, result in begun.items() if result.dim()}
        source = self._source
        if source is None or not source.refill(rollout, notes, (per_epoch, length * count)):
            source = self._source = _Source(rollout, notes, length, count, per_epoch)
        for _ in range(self._updater.epochs):
            source.shuffle()
            yield per_epoch

    def next(self) -> Minibatch:
        assert self._source
        self._gather(self._source)
        return self._source.batch

    @property
    def batch(self) -> Minibatch | None:
        """What `next` fills, for as long as rollouts lie in the same tensors."""
        return self._source.batch if self._source else None


class _Source:
    """A rollout with its notes, and the minibatch that they are gathered into."""

    def __init__(
        self, rollout: Rollout, notes: Mapping[str, Tensor], length: int, count: int, per_epoch: int
    ) -> None:
        self._rollout, self._notes = rollout, {name: n.clone() for name, n in notes.items()}
        own = {name: note for name, note in self._notes.items() if name != REWARDS}
        empty = rollout.next_observation[..., :0]
        kept = replace(rollout, reward=self._notes[REWARDS], next_observation=empty)
        self._whole = whole = Minibatch(*kept.tensors(), notes=own)
        self.batch = whole.like([t.new_empty(length, count, *t.shape[2:]) for t in whole.tensors()])
        self.picks = rollout.step.new_zeros(per_epoch, length * count)
        self.turn = rollout.step.new_zeros(1)
        self._quick = quick_view(self.picks), quick_view(self.turn)
        steps, columns = rollout.reward.shape
        starts = np.arange(0, steps, length).clip(max=steps - length)
        self._firsts = (starts[:, None] * columns + np.arange(columns)).ravel()
        self._order = np.arange(per_epoch * count).reshape(per_epoch, 1, count) % len(self._firsts)
        self._onwards = np.arange(length)[:, None] * columns
        self._is_plain = length == 1 and per_epoch * count == len(self._firsts)

    def shuffle(self) -> None:
        picks = torch.randperm(len(self._firsts)).numpy()
        if not self._is_plain:
            picks = self._firsts[picks[self._order]] + self._onwards
        places, turn = self._quick
        picks = picks.reshape(places.shape)
        places[...] = picks if self.picks.is_cpu else torch.from_numpy(picks)
        turn[0] = 0

    def refill(self, rollout: Rollout, notes: Mapping[str, Tensor], picks: tuple[int, int]) -> bool:
        """Take new notes, if all else is as it was."""
        shapes = ({name: each.shape for name, each in n.items()} for n in (notes, self._notes))
        if rollout is not self._rollout or picks != self.picks.shape or operator.ne(*shapes):
            return False
        for name, note in notes.items():
            self._notes[name].copy_(note)
        return True

    def gather(self) -> None:
        picks = self.picks.index_select(0, self.turn)[0]
        for source, place in zip(self._whole.tensors(), self.batch.tensors(), strict=True):
            if place.numel():
                place.flatten(0, 1).copy_(source.flatten(0, 1).index_select(0, picks))
        self.turn.add_(1)
