import torch
from torch import Tensor

import pgzoo


class Cautious(pgzoo.Critics):
    """`future` and `loss` can be changed too."""

    caution: float

    def worth(self, estimates: pgzoo.Estimates) -> Tensor:
        values = torch.stack(estimates)
        spread = (values.var(0, correction=0) + 1e-12).sqrt()
        return values.mean(0) - self.caution * spread


def build(network: pgzoo.Network, action_size: int, count: int, *, caution: float) -> Cautious:
    critics = Cautious(network, action_size, count)
    critics.caution = caution
    return critics
