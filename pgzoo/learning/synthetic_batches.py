"""Made-up experience, on which parts are tried before they meet an environment."""

import math
from dataclasses import fields

import numpy as np
import torch
from torch import Tensor

from pgzoo.learning.agent import Agent, greedy, sampled
from pgzoo.learning.learner import Learner
from pgzoo.parts.batches import Padded, Replayed, Rollout, Transitions
from pgzoo.parts.kinds import Explorer

# Stands in for the shape of a feed whose batches vary: whole episodes, end to end.
EPISODES_SHAPE = (35, 1)
_SMALL = 256  # samples


def blank_rollout(agent: Agent, shape: tuple[int, ...]) -> Rollout:
    """A raw rollout of zeros, whose fields are `[*shape, …]`."""
    layout = agent.spaces.observations
    row = torch.from_numpy(np.zeros((1, layout.width), layout.dtype))
    output, action = _act(agent, row, greedy)

    def like(example: Tensor) -> Tensor:
        # NumPy's zeros take no memory until they are written.
        return torch.from_numpy(np.zeros((*shape, *example.shape[1:]), example.numpy().dtype))

    flag, number, index = (torch.zeros(1, dtype=d) for d in (torch.bool, torch.float, torch.long))
    return Rollout(*map(like, (row, action, number, row, flag, flag, index, output)))


def random_rows(agent: Agent, shape: tuple[int, ...]) -> Tensor:
    layout = agent.spaces.observations
    rows = torch.from_numpy(np.zeros((*shape, layout.width), layout.dtype))
    rows[..., : layout.pixels].random_()
    values = layout.values(rows.numpy())
    for leaf in layout.leaves:
        if leaf.limits is not None:
            drawn = (torch.rand(*shape, leaf.size).numpy() * leaf.counts).astype(np.int64)
            values[..., leaf.columns] = 1 if leaf is layout.mask else leaf.limits[0] + drawn
    if layout.continuous:
        box = torch.from_numpy(values[..., : layout.continuous])
        box.normal_() if box.is_floating_point() else box.random_()
    return rows


def trial_batch(agent: Agent, shape: tuple[int, ...]) -> Transitions:
    """Random raw experience: a `Rollout` for a shape `(T, B)`, or `Replayed` for `(N,)`."""
    observation, following = random_rows(agent, shape), random_rows(agent, shape)
    acted = _act(agent, observation.flatten(0, -2), sampled)
    output, action = (tensor.reshape(*shape, -1) for tensor in acted)
    terminated, truncated = torch.rand(shape) < 0.1, torch.rand(shape) < 0.1
    terminated[-1] |= shape == EPISODES_SHAPE
    step = torch.zeros(shape, dtype=torch.long)
    rollout = Rollout(
        observation, action, torch.randn(shape), following, terminated, truncated, step, output
    )
    if len(shape) == 1:
        discount, weight = (0.5 + torch.rand(2, *shape) / 2).unbind()
        shared = {field.name: getattr(rollout, field.name) for field in fields(Transitions)}
        return Replayed(**shared, discount=discount.clone(), weight=weight.clone())
    count_steps(rollout)
    return rollout


def trial_shape(learner: Learner, shape: tuple[int, ...] | None) -> tuple[int, ...]:
    """A feed's shape, cut short while the pieces that the learner makes of it stay the same."""
    shape = shape or EPISODES_SHAPE
    samples = learner.pieces_of(shape)[1]
    while math.prod(shape) > _SMALL and shape[0] >= 2 * learner.agent.horizon:
        shorter = (shape[0] // 2, *shape[1:])
        if learner.pieces_of(shorter)[1] != samples:
            break
        shape = shorter
    return shape


def trial_piece(learner: Learner, shape: tuple[int, ...]) -> Transitions:
    """What `learner.forward` takes, from a trial batch of this shape."""
    return next(iter(learner.split(trial_batch(learner.agent, shape)))).to(learner.agent.device)


def padded(rollout: Rollout, size: int) -> Padded:
    """One column of whole episodes, made up to `size` steps with copies of the first."""
    count = len(rollout.reward)
    rows = np.arange(size) * (np.arange(size) < count)
    share = np.zeros((size, 1), np.float32)
    batch = Padded(*(torch.from_numpy(a) for a in (*(a[rows] for a in rollout.arrays), share)))
    share[:count], batch.terminated.numpy()[count:] = 1 / count, True
    return batch


def count_steps(rollout: Rollout) -> None:
    """Make `step` agree with the flags."""
    rows = torch.arange(len(rollout.step))[:, None]
    begins = (rollout.terminated | rollout.truncated).roll(1, 0)
    rollout.step = rows - (rows * begins).cummax(0).values


@torch.no_grad()
def _act(agent: Agent, rows: Tensor, explorer: Explorer) -> tuple[Tensor, Tensor]:
    step, memory = torch.zeros(1, device=agent.device), agent.blank_memory(len(rows))
    output, action, _ = agent(rows.to(agent.device), step, explorer, memory)
    return output.cpu(), action.cpu()
