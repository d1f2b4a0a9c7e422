from torch import Tensor

from pgzoo import Distribution


def sample(distribution: Distribution, step: Tensor) -> Tensor:
    """a ~ π(·|s)"""
    return distribution.sample()
