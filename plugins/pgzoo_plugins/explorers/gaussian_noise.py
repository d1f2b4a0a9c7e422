import torch
from torch import Tensor

from pgzoo import Distribution


def gaussian_noise(distribution: Distribution, step: Tensor, *, noise: float) -> Tensor:
    """a = clip(μ(s) + σ ε), so that the critic learns about the action that was really taken."""
    action = distribution.mode()
    return action.add(torch.randn_like(action), alpha=noise).clamp_(-1, 1)
