import torch
from torch import Tensor

import pgzoo


class Laplace:
    """Independent Laplace distributions for the elements of an action."""

    def __init__(self, centre: Tensor, scale: float) -> None:
        self.centre, self.scale = centre, torch.full_like(centre, scale)

    def mode(self) -> Tensor:
        return self.centre

    def sample(self) -> Tensor:
        up, down = (-torch.rand_like(self.centre).neg().log1p() for _ in range(2))
        return self.centre + self.scale * (up - down)

    def log_prob(self, action: Tensor) -> Tensor:
        return -((action - self.centre).abs() / self.scale + (2 * self.scale).log()).sum(-1)

    def entropy(self) -> Tensor:
        return (1 + (2 * self.scale).log()).sum(-1)


class LaplacePolicy(pgzoo.Policy):
    """Actions are in the policy's units, where -1 and 1 are the bounds."""

    def __init__(self, network: pgzoo.Network, actions: pgzoo.ActionLayout, spread: float) -> None:
        super().__init__()
        self.body = network(actions.size, gain=0.01)
        self.spread = spread

    def forward(self, observation: Tensor) -> Tensor:
        return torch.tanh(self.body(observation))

    def distribution(self, output: Tensor) -> Laplace:
        return Laplace(output, self.spread)
