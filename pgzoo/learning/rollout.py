"""Experience, as updaters and advantage estimators see it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray
from torch import Tensor

if TYPE_CHECKING:
    from pgzoo.parts import Distribution


@dataclass
class Transitions:
    """Steps in no order, each field `[N, …]`.

    By the time a part sees them, observations are encoded and rewards are scaled.
    """

    observation: Tensor
    action: Tensor
    """As sampled, in the policy's units, before it was clipped to the environment's bounds."""
    reward: Tensor
    next_observation: Tensor
    """Where the action really led: never the first observation of the next episode."""
    terminated: Tensor
    """The episode reached a final state, so nothing follows. Wins when both flags are set."""
    truncated: Tensor
    """The episode was cut short, and the next observation still has a value."""

    def tensors(self) -> list[Tensor]:
        """The fields in order, from which `type(self)(*tensors)` makes the batch again."""
        return [getattr(self, name) for name in self.__match_args__]

    @cached_property
    def arrays(self) -> list[NDArray[Any]]:
        """NumPy views of `tensors()`, with which a few numbers are moved much faster."""
        return [tensor.numpy() for tensor in self.tensors()]

    def __setattr__(self, name: str, value: object) -> None:
        self.__dict__.pop("arrays", None)  # they may be views of the tensor that is replaced
        self.__dict__[name] = value


@dataclass
class Rollout(Transitions):
    """Consecutive steps, each field `[T, B, …]`. A column may hold several episodes in a row."""

    step: Tensor
    """How many steps of its episode came before this one."""
    policy_output: Tensor
    """What the policy returned when it acted."""
    behaviour: "Distribution | None" = field(default=None, kw_only=True)
    """The distribution that `policy_output` describes."""

    @cached_property
    def log_prob(self) -> Tensor:
        """log π_behaviour(action | observation), `[T, B]`."""
        assert self.behaviour is not None
        return self.behaviour.log_prob(self.action)

    @cached_property
    def continues(self) -> Tensor:
        """True where the next row is the same episode's next step, `[T, B]`.

        Termination, truncation and the last row all cut a trace.
        """
        ended = self.terminated | self.truncated
        return torch.cat((~ended[:-1], torch.zeros_like(ended[:1])))


def discounted_sum(terms: Tensor, discounts: Tensor) -> Tensor:
    """Solve `y[t] = terms[t] + discounts[t] · y[t+1]` backwards in time, from `y[T] = 0`.

    Both are `[T, …]`. Each pass doubles the number of steps that a sum covers, so the cost in
    tensor calls grows with log T.
    """
    length = len(terms)
    sums, discounts = terms.clone(), discounts.to(terms.dtype)
    span = 1
    while span < length:
        rest = length - span
        sums[:rest] += discounts[:rest] * sums[span:]
        if span < rest:
            discounts = discounts[: rest - span] * discounts[span:rest]
        span *= 2
    return sums
