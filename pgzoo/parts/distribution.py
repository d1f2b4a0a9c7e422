"""What a policy gives for each observation."""

from typing import Protocol

from torch import Tensor


class Distribution(Protocol):
    """A distribution over actions `[…, A]`. A deterministic policy needs only `mode`."""

    def mode(self) -> Tensor: ...

    def sample(self) -> Tensor: ...

    def log_prob(self, action: Tensor) -> Tensor:
        """`[…]`, summed over the action's elements."""

    def entropy(self) -> Tensor:
        """`[…]`, summed over the action's elements."""
