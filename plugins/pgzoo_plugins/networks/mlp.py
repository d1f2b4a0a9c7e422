from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from pgzoo import ObservationLayout, linear, require_memory, tanh

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "tanh": tanh,
    "relu": torch.relu,
    "elu": elu,
}


class MLP(nn.Module):
    def __init__(self, widths: list[int], activation: str, gain: float) -> None:
        super().__init__()
        # Each weight has a gradient, a rate, two moments and some scratch beside it.
        require_memory(32 * sum(a * b for a, b in pairwise(widths)), "The network", "--hidden")
        self.activation = activation
        layers = [nn.Linear(*pair) for pair in pairwise(widths)]
        self.layers = nn.ModuleList(layers)
        # Looking parameters up on modules takes as long as a small layer's arithmetic.
        self._weights = [(layer.weight, layer.bias) for layer in layers]
        # Hidden biases keep torch's random start. With none, a tanh network is an odd function,
        # and is slow to learn a value that is even in the centred observation.
        for layer in layers:
            nn.init.orthogonal_(layer.weight, gain if layer is layers[-1] else 2**0.5)
        nn.init.zeros_(layers[-1].bias)

    def forward(self, features: Tensor) -> Tensor:
        if features.dim() > 2:
            return self.forward(features.flatten(0, -2)).view(*features.shape[:-1], -1)
        activate = ACTIVATIONS[self.activation]
        for weight, bias in self._weights[:-1]:
            features = activate(linear(features, weight, bias))
        return linear(features, *self._weights[-1])


def mlp(
    outputs: int,
    extra_inputs: int = 0,
    gain: float = 1.0,
    *,
    observations: ObservationLayout,
    hidden: tuple[int, ...],
    activation: str,
) -> MLP:
    return MLP([observations.size + extra_inputs, *hidden, outputs], activation, gain)
