import torch
from torch import Tensor

from pgzoo import Rollout


def td(
    rollout: Rollout, value: Tensor, next_value: Tensor, *, gamma: float
) -> tuple[Tensor, Tensor]:
    """A_t = δ_t = r_t + γ V(s′_t) − V(s_t), where a terminal state is worth 0."""
    target = rollout.reward + gamma * torch.where(rollout.terminated, 0, next_value)
    return target - value, target
