import torch
from torch import Tensor, nn

from pgzoo import ActionLayout, Distribution


class OrnsteinUhlenbeck(nn.Module):
    """a = clip(μ(s) + x), where x ← (1 − θ) x + σ ε, and x is 0 when an episode begins."""

    drift: Tensor

    def __init__(
        self, actions: ActionLayout, envs: int, noise: float | Tensor, ou_theta: float
    ) -> None:
        super().__init__()
        self.sigma, self.theta = noise, ou_theta
        self.register_buffer("drift", torch.zeros(envs, actions.size))

    def forward(self, distribution: Distribution, step: Tensor) -> Tensor:
        drift = self.drift.masked_fill_(step.logical_not().unsqueeze(-1), 0)
        drift.mul_(1 - self.theta).add_(self.sigma * torch.randn_like(drift))
        return (distribution.mode() + drift).clamp_(-1, 1)
