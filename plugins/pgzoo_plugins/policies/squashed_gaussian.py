import math
from collections.abc import Sequence

import torch
from numpy.polynomial.hermite_e import hermegauss
from torch import Tensor
from torch.nn.functional import softplus

from pgzoo import ActionLayout, Network, Policy
from pgzoo_plugins.policies.normal import Normal

_LOG_SCALES = (-7.0, 1.0)
_KNEE = 5.0
_EDGE, _SLOPE = math.tanh(_KNEE), math.cosh(_KNEE) ** -2
_NODES, _WEIGHTS = (torch.tensor(each, dtype=torch.float32) for each in hermegauss(24))


class SquashedNormal:
    """a = tanh(u), where u is normal. Then log π(a) = log N(u) − Σ log(1 − tanh² u).

    Where tanh would round to ±1 and lose u, a sample goes on along the tangent. It then lies a
    little outside the bounds, and is clipped to them on its way to the environment.
    """

    def __init__(self, normal: Normal) -> None:
        self.normal = normal

    def mode(self) -> Tensor:
        return self.normal.mean.tanh()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return _squashed(self.normal.rsample(sample_shape))

    def from_noise(self, noise: Tensor) -> Tensor:
        return _squashed(self.normal.from_noise(noise))

    def sample(self) -> Tensor:
        return self.rsample()

    def rsample_with_log_prob(self, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
        normal = self.normal
        noise = torch.randn_like(normal.mean) if noise is None else noise
        u = normal.mean + normal.scale * noise
        return _squashed(u), normal.log_prob_of_noise(noise) - _log_slope(u).sum(-1)

    def log_prob(self, action: Tensor) -> Tensor:
        inside = action.clamp(-_EDGE, _EDGE)
        u = inside.atanh() + (action - inside) / _SLOPE
        return self.normal.log_prob(u) - _log_slope(u).sum(-1)

    def entropy(self) -> Tensor:
        """It has no closed form, so the mean of the log-slope is taken by Gauss-Hermite's rule."""
        nodes, weights = (each.to(self.normal.mean.device) for each in (_NODES, _WEIGHTS))
        u = self.normal.mean.unsqueeze(-1) + self.normal.scale.unsqueeze(-1) * nodes
        mean_log_slope = (_log_slope(u) * weights).sum((-2, -1)) / math.sqrt(2 * math.pi)
        return self.normal.entropy() + mean_log_slope

    def kl(self, other: SquashedNormal) -> Tensor:
        return self.normal.kl(other.normal)


def _squashed(u: Tensor) -> Tensor:
    inside = u.clamp(-_KNEE, _KNEE)
    return inside.tanh() + _SLOPE * (u - inside)


def _log_slope(u: Tensor) -> Tensor:
    """log(1 − tanh² u), in a form that holds where tanh has rounded to 1."""
    return 2 * (math.log(2) - u - softplus(-2 * u))


class SquashedGaussianPolicy(Policy):
    """a = tanh(μ(s) + σ(s) ε)"""

    def __init__(self, network: Network, actions: ActionLayout) -> None:
        super().__init__()
        self.body = network(2 * actions.size, gain=0.01)

    def forward(self, observation: Tensor) -> Tensor:
        output: Tensor = self.body(observation)
        return output

    def distribution(self, output: Tensor) -> SquashedNormal:
        mean, log_scale = output.chunk(2, -1)
        return SquashedNormal(Normal(mean, log_scale.clamp(*_LOG_SCALES).exp()))
