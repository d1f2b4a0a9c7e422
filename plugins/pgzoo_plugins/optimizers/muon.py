import torch
from torch import Tensor, nn

from pgzoo import WeightLayout
from pgzoo_plugins.optimizers.adam import Adam

_NARROWEST = 16  # a thinner matrix is an input or an output layer
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_SIZE_OF_ADAM = 0.2  # the root mean square of a usual Adam step, so that the same rates suit both


class Muon(nn.Module):
    """A matrix's step is U Vᵀ, where U S Vᵀ is its Nesterov momentum. Other weights get Adam's."""

    momentum: Tensor

    def __init__(
        self,
        layout: WeightLayout,
        muon_momentum: float,
        adam_beta1: float,
        adam_beta2: float,
        weight_decay: float,
    ) -> None:
        super().__init__()
        self.layout, self.beta, self.decay = layout, muon_momentum, weight_decay
        self.adam = Adam(layout, adam_beta1, adam_beta2, weight_decay=0)
        self.register_buffer("momentum", torch.zeros(layout.size))

    def forward(self, gradient: Tensor, weights: Tensor) -> Tensor:
        step = self.adam.forward(gradient, weights)
        ahead = gradient.lerp(self.momentum.lerp_(gradient, 1 - self.beta), self.beta)
        for place, piece in zip(self.layout.split(step), self.layout.split(ahead), strict=True):
            if piece.dim() > 1 and min((matrix := piece.flatten(1)).shape) >= _NARROWEST:
                size = _SIZE_OF_ADAM * max(matrix.shape) ** 0.5
                place.copy_(size * orthogonalised(matrix).reshape(place.shape))
        return step.add_(weights, alpha=self.decay)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Newton and Schulz's iteration, which brings every singular value near to 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    x: Tensor = matrix / (matrix.norm() + 1e-20)
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = a * x + (b * gram + c * (gram @ gram)) @ x
    return x
