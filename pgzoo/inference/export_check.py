"""Made-up inputs for an exported policy, and how far its answers are from the live agent's."""

from collections.abc import Sequence

import numpy as np
import torch
from gymnasium.spaces import Box

from pgzoo.learning.agent import Agent, greedy
from pgzoo.parts.leaves import Array, Leaf, nest
from pgzoo.parts.observations import image_axes


def trial_inputs(agent: Agent, size: int, generator: np.random.Generator) -> list[Array]:
    private = agent.spaces.private_leaves
    leaves = [leaf for leaf in agent.spaces.observations.leaves if leaf not in private]
    arrays = [
        _trial_values(agent, leaf, size, generator)
        .astype(leaf.space.dtype)
        .reshape(-1, *leaf.shape)
        for leaf in leaves
    ]
    memory = generator.uniform(-1, 1, (size, agent.memory_size)).astype(np.float32)
    return [*arrays, memory] if agent.memory_size else arrays


def _trial_values(agent: Agent, leaf: Leaf, size: int, generator: np.random.Generator) -> Array:
    """Like those of training: far from them, the scaling would clip all alike."""
    space, encoder, shape = leaf.space, agent.encoder, (size, leaf.size)
    if leaf.limits is not None:
        values: Array = generator.integers(*leaf.limits, shape, endpoint=True)
        if leaf is agent.spaces.observations.mask:
            values[:, np.cumsum(agent.spaces.actions.counts) - 1] = 1
        return values
    assert isinstance(space, Box)
    low, high = space.low.ravel(), space.high.ravel()
    if image_axes(space):
        return generator.integers(low, high, shape, endpoint=True)
    mean, variance = encoder.mean[leaf.columns].numpy(), encoder.variance[leaf.columns].numpy()
    values = generator.normal(mean, np.sqrt(variance) if encoder.standardise else 1, shape)
    return values.clip(low, high)


def largest_error(agent: Agent, outputs: Sequence[Array], inputs: Sequence[Array]) -> float:
    """Against the path that training and evaluation take: packed rows, with no export in it."""
    layout, actions, count = agent.spaces.observations, agent.spaces.actions, len(inputs[0])
    rows = np.zeros((count, layout.width), layout.dtype)
    for index, row in enumerate(rows):
        observation = nest(agent.spaces.visible.space, (array[index] for array in inputs))
        layout.pack(observation, row, agent.spaces.private_leaves)
    memory = torch.tensor(inputs[-1]) if agent.memory_size else agent.blank_memory(count)
    with torch.no_grad():
        sent = agent(torch.from_numpy(rows), torch.ones(count), greedy, memory)[2]
    sent = sent.numpy().reshape(count, -1).astype(float)

    # float32 resolves only so much of a wide range, or of a large value.
    half_range = np.nan_to_num((actions.high - actions.low) / 2, posinf=0)
    scale = np.maximum(1, np.maximum(half_range, np.abs(sent)))
    scale[:, : len(actions.counts)] = 1
    errors = [np.abs(outputs[-1] - memory.numpy()).max()] if agent.memory_size else []
    for leaf, output in zip(actions.leaves, outputs, strict=False):
        if (output.shape, output.dtype) != ((count, *leaf.shape), leaf.space.dtype):
            return np.inf
        live = sent[:, leaf.columns].astype(output.dtype).astype(float)
        errors.append((np.abs(output.reshape(count, -1) - live) / scale[:, leaf.columns]).max())
    return float(np.max(errors))
