import torch
from torch import Tensor, nn

from pgzoo import WeightLayout
from pgzoo_plugins.optimizers.moments import LARGEST_STEP, average_square


class Adam(nn.Module):
    """m ← β₁ m + (1 − β₁) g, v ← β₂ v + (1 − β₂) g². Unbiased, they give m̂ / (√v̂ + ε)."""

    mean: Tensor
    square: Tensor
    betas: Tensor
    powers: Tensor

    def __init__(
        self, layout: WeightLayout, adam_beta1: float, adam_beta2: float, weight_decay: float
    ) -> None:
        super().__init__()
        self.beta1, self.beta2, self.decay = adam_beta1, adam_beta2, weight_decay
        self.register_buffer("mean", torch.zeros(layout.size))
        self.register_buffer("square", torch.zeros(layout.size))
        self.register_buffer("betas", torch.tensor([adam_beta1, adam_beta2]), persistent=False)
        self.register_buffer("powers", torch.ones(2))  # β^t

    def forward(self, gradient: Tensor, weights: Tensor) -> Tensor:
        gradient = gradient.add(weights, alpha=self.decay) if self.decay else gradient
        mean = self.mean.lerp_(gradient, 1 - self.beta1)
        square = average_square(self.square, gradient, self.beta2)
        unbias_mean, unbias_square = (1 - self.powers.mul_(self.betas)).reciprocal_().unbind()
        step = (mean * unbias_mean).div_((square * unbias_square).sqrt_().add_(1e-8))
        return step.clamp_(-LARGEST_STEP, LARGEST_STEP)
