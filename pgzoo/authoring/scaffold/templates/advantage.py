import torch
from torch import Tensor

import pgzoo


def estimate(
    rollout: pgzoo.Rollout,
    value: Tensor,
    next_value: Tensor,
    *,
    gamma: float,
    trace_decay: float,
    error_limit: float,
) -> tuple[Tensor, Tensor]:
    """GAE with large TD errors shrunk. Every tensor is [T, B]; keywords are filled in by name."""
    after = torch.where(rollout.terminated, 0, next_value)
    delta = rollout.reward + gamma * after - value
    delta = error_limit * torch.asinh(delta / error_limit)
    advantage = pgzoo.discounted_sum(delta, gamma * trace_decay * rollout.continues)
    return advantage, advantage + value
