from collections.abc import Callable

from torch import Tensor, nn

from pgzoo import ObservationLayout, Plan, linear
from pgzoo_plugins.networks.cnn import Convolutional
from pgzoo_plugins.networks.mlp import ACTIVATIONS, MLP


class RowBatchNorm(nn.BatchNorm1d):
    """Its running statistics move slowly, because acting and targets rest on them."""

    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-3, momentum=0.01)


class NormalisedMLP(MLP):
    """Each hidden layer is normalised before its nonlinearity."""

    def __init__(
        self, widths: list[int], activation: str, gain: float, norm: Callable[[int], nn.Module]
    ) -> None:
        super().__init__(widths, activation, gain)
        self.norms = nn.ModuleList(map(norm, widths[1:-1]))

    def forward(self, features: Tensor) -> Tensor:
        if features.dim() > 2:
            return super().forward(features)
        for (weight, bias), norm in zip(self._weights, self.norms, strict=False):
            features = ACTIVATIONS[self.activation](norm(linear(features, weight, bias)))
        return linear(features, *self._weights[-1])


class LayerNormalised(Convolutional):
    norm: Callable[[int], nn.Module] = nn.LayerNorm

    def __init__(
        self,
        plan: Plan,
        observations: ObservationLayout,
        hidden: tuple[int, ...],
        activation: str,
        embedding: int,
        policy_hidden: tuple[int, ...] | None,
    ) -> None:
        super().__init__(plan, observations, hidden, activation, embedding)
        self.policy_hidden = policy_hidden

    def head(self, inputs: int, outputs: int, gain: float, role: str) -> nn.Module:
        if role == "policy" and self.policy_hidden is not None:
            return MLP([inputs, *self.policy_hidden, outputs], self.activation, gain)
        return NormalisedMLP([inputs, *self.hidden, outputs], self.activation, gain, self.norm)


class BatchNormalised(LayerNormalised):
    norm = RowBatchNorm
