"""Experience, as updaters and advantage estimators see it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor

from pgzoo.base.tensors import quick_view
from pgzoo.parts.distribution import Distribution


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
        """The fields in order."""
        return [getattr(self, name) for name in self.__match_args__]

    def like(self, tensors: Sequence[Tensor]) -> Self:
        """A batch of this kind, from other `tensors()`."""
        return type(self)(*tensors)

    def to(self, device: str) -> Self:
        return self if device == "cpu" else self.like([each.to(device) for each in self.tensors()])

    @cached_property
    def arrays(self) -> list[Any]:
        """`tensors()`, with NumPy views of those on the CPU, which move few numbers faster."""
        return [quick_view(tensor) for tensor in self.tensors()]

    def __setattr__(self, name: str, value: object) -> None:
        self.__dict__.pop("arrays", None)  # they may be views of the tensor that is replaced
        self.__dict__[name] = value


@dataclass
class Replayed(Transitions):
    """A sample from a replay buffer. A transition may span several steps, whose rewards it sums."""

    discount: Tensor
    """γ to the power of the steps that it spans."""
    weight: Tensor
    """Its weight in a loss, which undoes the bias of uneven sampling."""

    def target(self, next_value: Tensor) -> Tensor:
        """r + γⁿ V(s′), where a terminal state is worth 0."""
        return torch.addcmul(self.reward, self.discount, next_value.masked_fill(self.terminated, 0))


@dataclass
class Rollout(Transitions):
    """Consecutive steps, each field `[T, B, …]`. A column may hold several episodes in a row."""

    step: Tensor
    """How many steps of its episode came before this one."""
    policy_output: Tensor
    """What the policy returned when it acted."""
    behaviour: Distribution | None = field(default=None, kw_only=True)
    """The distribution that `policy_output` describes."""
    observe_again: Callable[[], Tensor] | None = field(default=None, kw_only=True)
    """Gives `observation` as the network's trunk sees it now, after its weights have moved."""
    corrects_lag: bool = field(default=False, kw_only=True)
    """Whether the run's estimator weighs its advantages by π / π_behaviour itself."""

    @cached_property
    def real(self) -> Tensor:
        """1 for each step, and 0 where the rollout is padded to a size that was compiled."""
        return torch.ones_like(self.reward)

    def mean(self, values: Tensor) -> Tensor:
        """Of values `[T, B]`, over the real steps."""
        return values.mean()

    def variance(self, values: Tensor, correction: int = 0) -> Tensor:
        return values.var(correction=correction)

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


@dataclass
class Padded(Rollout):
    """Whole episodes, and then made-up ones of a single step, which must count for nothing."""

    share: Tensor
    """Of each step in a mean."""

    @cached_property
    def real(self) -> Tensor:
        return self.share.sign()

    def mean(self, values: Tensor) -> Tensor:
        return (values * self.share).sum()

    def variance(self, values: Tensor, correction: int = 0) -> Tensor:
        gaps = values - self.mean(values)
        return self.mean(gaps * gaps) / (1 - correction * self.share[0, 0]).clamp(min=1e-6)


@dataclass
class Minibatch(Rollout):
    """Shuffled pieces of a rollout: single steps, or short sequences if the network has a memory.

    Its `next_observation` is empty, because targets are built from the whole rollout.
    """

    notes: dict[str, Tensor] = field(kw_only=True)
    """What `MinibatchUpdater.begin` noted for each of these steps."""

    def tensors(self) -> list[Tensor]:
        return [*super().tensors(), *self.notes.values()]

    def like(self, tensors: Sequence[Tensor]) -> Self:
        own = len(self.__match_args__)
        return type(self)(*tensors[:own], notes=dict(zip(self.notes, tensors[own:], strict=True)))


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
