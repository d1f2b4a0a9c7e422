import torch
from torch import Tensor, nn

from pgzoo import ActionLayout, Network, Policy, Refused
from pgzoo_plugins.policies.normal import Normal


class GaussianPolicy(Policy):
    """π(a|s) = N(μ(s), σ(s)²)

    The mean is squashed into the action's bounds. Beyond them every sample is clipped to the same
    action, so nothing would pull it back. The scale is held within limits, because the gradient's
    variance grows as 1/σ².
    """

    bounded: Tensor

    def __init__(
        self,
        network: Network,
        actions: ActionLayout,
        min_scale: float,
        max_scale: float,
        scale_by_state: bool,
    ) -> None:
        super().__init__()
        if min_scale > max_scale:
            raise Refused(f"--min-scale {min_scale} must not exceed --max-scale {max_scale}.")
        size = len(actions.bounded)
        self.body = network(2 * size if scale_by_state else size, gain=0.01)
        self.spread = None if scale_by_state else nn.Parameter(torch.zeros(size))
        self.min_scale, self.scale_range = min_scale, max_scale - min_scale
        self.all_bounded = all(actions.bounded)
        self.register_buffer("bounded", torch.tensor(actions.bounded), persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        output: Tensor = self.body(observation)
        if self.spread is None:
            return output
        return torch.cat((output, self.spread.expand_as(output)), -1)

    def distribution(self, output: Tensor) -> Normal:
        location, spread = output.chunk(2, -1)
        mean = location.tanh()
        if not self.all_bounded:
            mean = mean.where(self.bounded, location)
        return Normal(mean, self.min_scale + self.scale_range * spread.sigmoid())
