"""What a policy gives for each observation."""

from collections.abc import Sequence
from typing import Protocol

from torch import Tensor


class Distribution(Protocol):
    """A distribution over actions `[…, A]`. A deterministic policy needs only `mode`.

    It may have `kl(other)`, the divergence KL(self ‖ other) as `[…]`, where `other` is from the
    same policy. Every built-in stochastic policy has it. TRPO estimates it where it is missing.
    Under `tags.NORMAL_DRAWS` it has `from_noise(noise)`: the sample for standard normal noise.
    """

    def mode(self) -> Tensor: ...

    def sample(self) -> Tensor: ...

    def log_prob(self, action: Tensor) -> Tensor:
        """`[…]`, summed over the action's elements."""

    def entropy(self) -> Tensor:
        """`[…]`, summed over the action's elements."""


class Reparameterised(Distribution, Protocol):
    """Of a policy that provides `tags.REPARAMETERISED`."""

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A sample `[*sample_shape, …, A]` that carries a gradient, as in `torch.distributions`."""


def rsample_with_log_prob(distribution: Reparameterised) -> tuple[Tensor, Tensor]:
    """Both carry a gradient. A distribution's own method of this name can save work."""
    if own := getattr(distribution, "rsample_with_log_prob", None):
        both: tuple[Tensor, Tensor] = own()
        return both
    action = distribution.rsample()
    return action, distribution.log_prob(action)
