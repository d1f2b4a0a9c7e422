import torch
from torch import Tensor, nn

from pgzoo import ObservationLayout, Trunk, linear, require_memory
from pgzoo_plugins.networks.cnn import Torso
from pgzoo_plugins.networks.mlp import MLP


class Memory(Trunk):
    """c ← f c + i g, and h = o tanh(c). The layers above see h beside the present observation."""

    def __init__(self, torso: Torso, units: int, horizon: int) -> None:
        super().__init__()
        self.torso, self.units = torso, units
        self.memory_size, self.horizon, self.size = 2 * units, horizon, units + torso.size
        require_memory(32 * self.size * 4 * units, "The network", "--lstm-size")
        self.gates = nn.Linear(self.size, 4 * units)
        nn.init.orthogonal_(self.gates.weight)
        nn.init.zeros_(self.gates.bias)
        nn.init.ones_(self.gates.bias[:units])  # begin by remembering

    def forward(self, features: Tensor) -> Tensor:
        return self.torso.forward(features)

    def recall(self, embedded: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        hidden, cell = memory.chunk(2, -1)
        sums = linear(torch.cat((hidden, embedded), -1), self.gates.weight, self.gates.bias)
        gates, candidate = sums.split_with_sizes([3 * self.units, self.units], -1)
        keep, enter, show = gates.sigmoid().chunk(3, -1)
        cell = torch.addcmul(keep * cell, enter, candidate.tanh())
        hidden = show * cell.tanh()
        return torch.cat((hidden, embedded), -1), torch.cat((hidden, cell), -1)


class Recurrent:
    def __init__(
        self,
        observations: ObservationLayout,
        hidden: tuple[int, ...],
        activation: str,
        embedding: int,
        lstm_size: int,
        lstm_horizon: int,
    ) -> None:
        self.hidden, self.activation = hidden, activation
        self.trunk = Memory(Torso(observations, embedding), lstm_size, lstm_horizon)

    def __call__(self, outputs: int, extra_inputs: int = 0, gain: float = 1.0) -> MLP:
        return MLP([self.trunk.size + extra_inputs, *self.hidden, outputs], self.activation, gain)
