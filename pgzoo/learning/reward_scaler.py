"""From the environment's rewards to the ones that are learned from."""

import math

import torch
from torch import Tensor, nn

SURPRISE = 10.0
"""A reward may be this many times as large as any that has come twice, or as a usual return."""


class RewardScaler(nn.Module):
    """Divides rewards by the root mean square of the discounted return.

    Values then stay near 1. The deviation would not do: it is 0 when all returns are equal.
    If it is `robust`, a huge reward is cut down until one environment has given its like again.
    So a glitch does no harm, and a rare prize counts in full. A reward may sum `steps` of them.
    """

    totals: Tensor
    sizes: Tensor
    on_cpu = ("totals", "sizes")

    def __init__(self, robust: bool, steps: int = 1) -> None:
        super().__init__()
        self.robust, self._steps = robust, steps
        self.register_buffer("totals", torch.zeros(2, dtype=torch.float64))
        # The largest reward that has come twice, and the largest of all.
        self.register_buffer("sizes", torch.zeros(2, dtype=torch.float64), persistent=robust)
        self.factor, self.limit = torch.ones(()), torch.full((), SURPRISE)
        self.register_load_state_dict_post_hook(RewardScaler._settle)  # type: ignore[no-untyped-call]

    def observe(self, squares: float, count: float, repeated: float, largest: float) -> None:
        """`squares` sums the squared discounted return at `count` more steps."""
        totals, sizes = self.totals.numpy(), self.sizes.numpy()
        totals += squares, count
        sizes[:] = max(sizes[0], repeated), max(sizes[1], largest)
        self._settle()

    @property
    def credible(self) -> float:
        """The largest raw reward that counts in full towards the statistics."""
        squares, steps = self.totals.tolist()
        usual = max(self.sizes.tolist()[0], math.sqrt(squares / steps) if squares else 0)
        return SURPRISE * usual if self.robust else math.inf

    def forward(self, reward: Tensor) -> Tensor:
        scaled = reward * self.factor
        return scaled.clamp_(-self.limit, self.limit) if self.robust else scaled

    def _settle(self, _: object = None) -> None:
        (squares, steps), (repeated, largest) = self.totals.tolist(), self.sizes.tolist()
        factor = math.sqrt(steps / squares) if squares > 0 else 1 / (largest or 1)
        self.factor.fill_(factor)
        self.limit.fill_(SURPRISE * max(1, self._steps * repeated * factor))
