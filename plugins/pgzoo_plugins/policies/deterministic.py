from torch import Tensor

from pgzoo import ActionLayout, Network, Policy


class Point:
    """All the probability on one action, so there is no density and no entropy."""

    def __init__(self, action: Tensor) -> None:
        self.action = action

    def mode(self) -> Tensor:
        return self.action

    sample = mode

    def log_prob(self, action: Tensor) -> Tensor:
        raise TypeError("a deterministic policy has no log-probability")

    def entropy(self) -> Tensor:
        raise TypeError("a deterministic policy has no entropy")


class DeterministicPolicy(Policy):
    """μ(s) = tanh(f(s))"""

    def __init__(self, network: Network, actions: ActionLayout) -> None:
        super().__init__()
        self.body = network(actions.size, gain=0.01)

    def forward(self, observation: Tensor) -> Tensor:
        output: Tensor = self.body(observation)
        return output.tanh()

    def distribution(self, output: Tensor) -> Point:
        return Point(output)
