import torch
from torch import Tensor

from pgzoo import Distribution


def gaussian_noise(distribution: Distribution, step: Tensor, *, noise: float | Tensor) -> Tensor:
    """a = clip(μ(s) + σ ε), so that the critic learns about the action that was really taken."""
    action = distribution.mode()
    return (action + noise * torch.randn_like(action)).clamp_(-1, 1)
