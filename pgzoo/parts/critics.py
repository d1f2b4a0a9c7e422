"""An ensemble of Q networks, for updaters that learn from replay."""

from functools import reduce
from typing import Protocol

import torch
from torch import Tensor, nn

from pgzoo.parts.kinds import Network

Estimates = list[Tensor]
"""One for each critic. Samples lie along the last axis, as `[N]` or `[atoms, N]`."""


class Critics(nn.Module):
    """Several estimates of Q(s, a). Believing the least offsets the bias of maximising over one."""

    def __init__(self, network: Network, action_size: int, count: int, outputs: int = 1) -> None:
        super().__init__()
        self.each = nn.ModuleList(network(outputs, action_size, gain=0.01) for _ in range(count))

    def forward(self, observation: Tensor, action: Tensor, count: int | None = None) -> Estimates:
        """Of the first `count` critics, or of all."""
        both = torch.cat((observation, action), -1)
        return [critic(both).t().squeeze(0) for critic in list(self.each)[:count]]

    def worth(self, estimates: Estimates) -> Tensor:
        """What the policy ascends, `[N]`."""
        return reduce(torch.minimum, estimates)

    def future(self, estimates: Estimates) -> Tensor:
        """What a target is built from, `[N]` or `[atoms, N]`."""
        return self.worth(estimates)

    def loss(self, estimate: Tensor, target: Tensor) -> Tensor:
        """Of one critic, `[N]`."""
        return (estimate - target).square()

    def regression(self, estimates: Estimates, target: Tensor, weight: Tensor) -> dict[str, Tensor]:
        """The `value_loss` of all the critics, and each sample's `td_error` by the first."""
        losses = reduce(torch.add, [self.loss(estimate, target) for estimate in estimates])
        first, aim = (x.mean(0) if x.dim() > 1 else x for x in (estimates[0].detach(), target))
        return {"value_loss": (weight * losses).mean(), "td_error": first - aim}


class Critic(Protocol):
    def __call__(self, network: Network, action_size: int, count: int) -> Critics:
        """A new ensemble. It is a part of the kind `critic`."""
