from torch import Tensor

from pgzoo import WeightLayout
from pgzoo_plugins.optimizers.adam import Adam


class AdamW(Adam):
    """Adam's step, plus λ w."""

    def __init__(
        self, layout: WeightLayout, adam_beta1: float, adam_beta2: float, weight_decay: float
    ) -> None:
        super().__init__(layout, adam_beta1, adam_beta2, weight_decay=0)
        self.shrink = weight_decay

    def forward(self, gradient: Tensor, weights: Tensor) -> Tensor:
        return super().forward(gradient, weights).add_(weights, alpha=self.shrink)
