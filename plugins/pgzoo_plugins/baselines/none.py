import torch
from torch import Tensor

from pgzoo import Baseline, Rollout


class NoBaseline(Baseline):
    """b = 0"""

    def forward(self, rollout: Rollout) -> Tensor:
        return torch.zeros_like(rollout.reward)
