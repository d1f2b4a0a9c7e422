import torch
from torch import Tensor, nn

from pgzoo import WeightLayout
from pgzoo_plugins.optimizers.moments import LARGEST_STEP, average_square


class RMSprop(nn.Module):
    """v ← 0.99 v + 0.01 g², and the step is g / (√v + ε)."""

    square: Tensor

    def __init__(self, layout: WeightLayout) -> None:
        super().__init__()
        self.register_buffer("square", torch.zeros(layout.size))

    def forward(self, gradient: Tensor, weights: Tensor) -> Tensor:
        step = gradient / average_square(self.square, gradient, 0.99).sqrt().add_(1e-5)
        return step.clamp_(-LARGEST_STEP, LARGEST_STEP)
