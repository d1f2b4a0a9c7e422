import math
from collections.abc import Sequence

import torch
from torch import Tensor

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Normal:
    """Independent normals for the A elements of an action. `mean` and `scale` are `[…, A]`."""

    def __init__(self, mean: Tensor, scale: Tensor) -> None:
        self.mean, self.scale = mean, scale

    def mode(self) -> Tensor:
        return self.mean

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.from_noise(torch.randn_like(self.mean.expand(*sample_shape, *self.mean.shape)))

    def from_noise(self, noise: Tensor) -> Tensor:
        return self.mean + self.scale * noise

    def sample(self) -> Tensor:
        return self.rsample()

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_prob_of_noise((action - self.mean) / self.scale)

    def log_prob_of_noise(self, noise: Tensor) -> Tensor:
        """Of the action `mean + scale · noise`."""
        return -(0.5 * noise * noise + self.scale.log() + _LOG_SQRT_2PI).sum(-1)

    def entropy(self) -> Tensor:
        return (self.scale.log() + (0.5 + _LOG_SQRT_2PI)).sum(-1)

    def kl(self, other: Normal) -> Tensor:
        ratio, shift = self.scale / other.scale, (self.mean - other.mean) / other.scale
        return (0.5 * (ratio * ratio + shift * shift - 1) - ratio.log()).sum(-1)
