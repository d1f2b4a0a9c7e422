from typing import Any

import torch
from torch import Tensor, nn

from pgzoo import ActionLayout, Distribution

_TIME_SCALES = 4.0 ** torch.arange(-0.5, 5)  # half a step to 512 steps


class ColouredNoise(nn.Module):
    """Standard normal noise whose power falls with frequency as 1 / f^β.

    It sums Ornstein-Uhlenbeck processes with time scales τ and variances in step with τ^(β − 1).
    Each is drawn afresh when an episode begins.
    """

    drifts: Tensor
    decays: Tensor
    weights: Tensor

    def __init__(self, actions: ActionLayout, envs: int, noise_colour: float) -> None:
        super().__init__()
        variances = _TIME_SCALES[:, None, None] ** (noise_colour - 1)
        decays = (-1 / _TIME_SCALES[:, None, None]).exp()
        decays[0] = 0
        self.register_buffer("drifts", torch.randn(len(decays), envs, actions.size))
        self.register_buffer("decays", decays, persistent=False)
        self.register_buffer("weights", (variances / variances.sum()).sqrt(), persistent=False)

    def draw(self, step: Tensor) -> Tensor:
        kept = self.decays * (step != 0).unsqueeze(-1)
        self.drifts.mul_(kept).add_((1 - kept * kept).sqrt() * torch.randn_like(self.drifts))
        return (self.weights * self.drifts).sum(0)


class ColouredSample(ColouredNoise):
    """Each action is a sample of the policy, but the draws of nearby steps are alike."""

    def forward(self, distribution: Any, step: Tensor) -> Tensor:
        action: Tensor = distribution.from_noise(self.draw(step))
        return action


class AddedColouredNoise(ColouredNoise):
    """a = clip(μ(s) + σ ε)"""

    def __init__(
        self, actions: ActionLayout, envs: int, noise_colour: float, noise: float | Tensor
    ) -> None:
        super().__init__(actions, envs, noise_colour)
        self.sigma = noise

    def forward(self, distribution: Distribution, step: Tensor) -> Tensor:
        return (distribution.mode() + self.sigma * self.draw(step)).clamp_(-1, 1)
