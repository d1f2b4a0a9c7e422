import math
from functools import cached_property

import torch
from torch import Tensor

from pgzoo import ActionLayout, Network, Policy, Refused

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Gaussian:
    """Independent normals for the A elements of an action, read from a policy's `[…, 2A]`."""

    def __init__(self, policy: "GaussianPolicy", output: Tensor) -> None:
        self.policy, self.output = policy, output

    @cached_property
    def mean_and_scale(self) -> tuple[Tensor, Tensor]:
        return self.policy.mean_and_scale(self.output)

    def mode(self) -> Tensor:
        return self.mean_and_scale[0]

    def sample(self) -> Tensor:
        mean, scale = self.mean_and_scale
        return torch.addcmul(mean, scale, torch.randn_like(mean))

    def log_prob(self, action: Tensor) -> Tensor:
        mean, scale = self.mean_and_scale
        deviation = (action - mean) / scale
        return -(0.5 * deviation * deviation + scale.log() + _LOG_SQRT_2PI).sum(-1)

    def entropy(self) -> Tensor:
        return (self.mean_and_scale[1].log() + (0.5 + _LOG_SQRT_2PI)).sum(-1)


class GaussianPolicy(Policy):
    """π(a|s) = N(μ(s), σ(s)²)

    The mean is squashed into the action's bounds. Beyond them every sample is clipped to the same
    action, so nothing would pull it back. The scale is held within limits, because the gradient's
    variance grows as 1/σ².
    """

    bounded: Tensor

    def __init__(
        self, network: Network, actions: ActionLayout, min_scale: float, max_scale: float
    ) -> None:
        super().__init__()
        if min_scale > max_scale:
            raise Refused(f"--min-scale {min_scale} must not exceed --max-scale {max_scale}.")
        self.body = network(2 * actions.size, gain=0.01)
        self.min_scale, self.scale_range = min_scale, max_scale - min_scale
        self.all_bounded = all(actions.bounded)
        self.register_buffer("bounded", torch.tensor(actions.bounded), persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        output: Tensor = self.body(observation)
        return output

    def distribution(self, output: Tensor) -> Gaussian:
        return Gaussian(self, output)

    def mean_and_scale(self, output: Tensor) -> tuple[Tensor, Tensor]:
        location, spread = output.chunk(2, -1)
        mean = location.tanh()
        if not self.all_bounded:
            mean = mean.where(self.bounded, location)
        return mean, self.min_scale + self.scale_range * spread.sigmoid()
