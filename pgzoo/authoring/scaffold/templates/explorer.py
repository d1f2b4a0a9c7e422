import torch
from torch import Tensor

import pgzoo


def explore(distribution: pgzoo.Distribution, step: Tensor, *, random_share: float) -> Tensor:
    """The policy's action, or now and then a uniformly random one. -1 and 1 are the bounds."""
    action = distribution.mode()
    at_random = torch.rand(len(action), 1) < random_share
    return torch.where(at_random, 2 * torch.rand_like(action) - 1, action)
