import torch
from torch import Tensor

import pgzoo

BITS = 12


class CountBonus(torch.nn.Module):
    """r + bonus / √count, where an observation counts by its side of some random planes."""

    planes: Tensor
    counts: Tensor

    def __init__(self, observations: pgzoo.ObservationLayout, bonus: float | Tensor) -> None:
        super().__init__()
        self.bonus = bonus
        self.register_buffer("planes", torch.randn(observations.size, BITS))
        self.register_buffer("counts", torch.zeros(2**BITS))

    def forward(self, batch: pgzoo.Transitions) -> Tensor:
        cell = ((batch.next_observation @ self.planes > 0) * 2 ** torch.arange(BITS)).sum(-1)
        self.counts.index_add_(0, cell.flatten(), torch.ones(cell.numel()))
        return batch.reward + self.bonus * self.counts[cell].rsqrt()
