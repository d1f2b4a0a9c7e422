"""An ensemble of Q networks, for updaters that learn from replay."""

from functools import reduce

import torch
from torch import Tensor, nn

from pgzoo.parts.batches import Replayed
from pgzoo.parts.kinds import Network


class Critics(nn.Module):
    """Several estimates of Q(s, a). Believing the least offsets the bias of maximising over one."""

    def __init__(self, network: Network, action_size: int, count: int) -> None:
        super().__init__()
        self.each = nn.ModuleList(network(1, action_size, gain=0.01) for _ in range(count))

    def forward(
        self, observation: Tensor, action: Tensor, count: int | None = None
    ) -> list[Tensor]:
        """The values `[N]` of the first `count` critics, or of all."""
        both = torch.cat((observation, action), -1)
        return [critic(both).squeeze(-1) for critic in list(self.each)[:count]]

    def least(self, observation: Tensor, action: Tensor) -> Tensor:
        """The least of the critics' values, `[N]`."""
        return reduce(torch.minimum, self.forward(observation, action))

    def regression(self, batch: Replayed, target: Tensor) -> dict[str, Tensor]:
        """The `value_loss` of all the critics, and each sample's `td_error` by the first."""
        errors = [q - target for q in self.forward(batch.observation, batch.action)]
        squares = reduce(torch.add, [error * error for error in errors])
        return {"value_loss": (batch.weight * squares).mean(), "td_error": errors[0].detach()}
