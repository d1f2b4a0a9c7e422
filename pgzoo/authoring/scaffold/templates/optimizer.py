import torch
from torch import Tensor

import pgzoo


class SignOfMomentum(torch.nn.Module):
    """All the weights lie in one flat tensor. `layout.split` gives a view of each in its shape."""

    mean: Tensor

    def __init__(self, layout: pgzoo.WeightLayout, sign_decay: float) -> None:
        super().__init__()
        self.decay = sign_decay
        self.register_buffer("mean", torch.zeros(layout.size))

    def forward(self, gradient: Tensor, weights: Tensor) -> Tensor:
        """The step. The core multiplies it by the learning rate, and subtracts it."""
        return self.mean.lerp_(gradient, 1 - self.decay).sign()
