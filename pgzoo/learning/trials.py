"""Made-up experience, on which parts are tried before they meet an environment."""

from dataclasses import fields

import numpy as np
import torch
from torch import Tensor

from pgzoo.learning.agent import Agent, sampled
from pgzoo.learning.rollout import Rollout, Transitions

# Stands in for the shape of a feed whose batches vary: whole episodes, end to end.
EPISODES_SHAPE = (35, 1)


def blank_rollout(agent: Agent, shape: tuple[int, ...]) -> Rollout:
    """A raw rollout of zeros, whose fields are `[*shape, …]`."""
    layout = agent.spaces.observations
    row = torch.from_numpy(np.zeros((1, layout.width), layout.dtype))
    with torch.no_grad():
        output, action, _ = agent(row, torch.zeros(1))

    def like(example: Tensor) -> Tensor:
        return example.new_zeros(*shape, *example.shape[1:])

    flag, number, index = (torch.zeros(1, dtype=d) for d in (torch.bool, torch.float, torch.long))
    return Rollout(*map(like, (row, action, number, row, flag, flag, index, output)))


def random_rows(agent: Agent, shape: tuple[int, ...]) -> Tensor:
    layout = agent.spaces.observations
    rows = torch.from_numpy(np.zeros((*shape, layout.width), layout.dtype))
    for leaf in layout.leaves:
        if leaf.limits is not None:
            rows[..., leaf.columns] = torch.from_numpy(leaf.limits[0])
    box = rows[..., : layout.continuous]
    box.normal_() if rows.is_floating_point() else box.random_()
    return rows


def trial_batch(agent: Agent, shape: tuple[int, ...]) -> Transitions:
    """Random raw experience: a `Rollout` for a shape `(T, B)`, or `Transitions` for `(N,)`."""
    observation, following = random_rows(agent, shape), random_rows(agent, shape)
    with torch.no_grad():
        acted = agent(observation.flatten(0, -2), torch.zeros(1), sampled)
    output, action = (tensor.reshape(*shape, -1) for tensor in acted[:2])
    terminated, truncated = torch.rand(shape) < 0.1, torch.rand(shape) < 0.1
    terminated[-1] |= shape == EPISODES_SHAPE
    step = torch.zeros(shape, dtype=torch.long)
    rollout = Rollout(
        observation, action, torch.randn(shape), following, terminated, truncated, step, output
    )
    if len(shape) == 1:
        return Transitions(*rollout.tensors()[: len(fields(Transitions))])
    count_steps(rollout)
    return rollout


def count_steps(rollout: Rollout) -> None:
    """Make `step` agree with the flags."""
    rows = torch.arange(len(rollout.step))[:, None]
    begins = (rollout.terminated | rollout.truncated).roll(1, 0)
    rollout.step = rows - (rows * begins).cummax(0).values
