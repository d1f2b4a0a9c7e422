"""Cuts a rollout into shuffled minibatches, all of one shape, so that their step can be traced."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.tensors import take_rows
from pgzoo.parts.batches import Minibatch, Rollout


def minibatch_shape(shape: tuple[int, ...], size: int, horizon: int) -> tuple[int, int, int]:
    """The length of a minibatch's sequences, how many it has, and the minibatches in an epoch."""
    steps, columns = shape
    length = min(horizon, steps, size)
    sequences = -(-steps // length) * columns
    count = min(size // length, sequences)
    return length, count, -(-sequences // count)


def minibatches(
    rollout: Rollout, notes: Mapping[str, Tensor], size: int, horizon: int, epochs: int
) -> Iterator[Minibatch]:
    """Each overwrites the last. Where sizes do not divide, an epoch ends with some steps again."""
    steps, columns = rollout.reward.shape
    length, count, per_epoch = minibatch_shape((steps, columns), size, horizon)
    kept = replace(rollout, next_observation=rollout.next_observation[..., :0])
    whole = Minibatch(*kept.tensors(), notes={name: n.detach() for name, n in notes.items()})
    batch = whole.like([t.new_empty(length, count, *t.shape[2:]) for t in whole.tensors()])
    copies = [
        (source.reshape(steps * columns, *source.shape[2:]), place)
        for source, place in zip(whole.arrays, batch.arrays, strict=True)
        if all(place.shape)
    ]
    starts = np.arange(0, steps, length).clip(max=steps - length)
    firsts = (starts[:, None] * columns + np.arange(columns)).ravel()
    onwards = np.arange(length)[:, None] * columns
    for _ in range(epochs):
        shuffled = firsts[torch.randperm(len(firsts)).numpy()]
        for picks in np.resize(shuffled, (per_epoch, 1, count)) + onwards:
            take_rows(copies, picks)
            yield batch
