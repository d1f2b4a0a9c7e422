import torch
from torch import Tensor

import pgzoo


class RunningMean(pgzoo.Baseline):
    """One number for all steps. It is a buffer, so it is saved, shared and compiled."""

    mean: Tensor

    def __init__(self, mean_rate: float) -> None:
        super().__init__()
        self.rate = mean_rate
        self.register_buffer("mean", torch.zeros(()))

    def forward(self, rollout: pgzoo.Rollout) -> Tensor:
        return self.mean + torch.zeros_like(rollout.reward)

    def fit(self, rollout: pgzoo.Rollout, value: Tensor, target: Tensor) -> None:
        self.mean.lerp_(rollout.mean(target), self.rate)
