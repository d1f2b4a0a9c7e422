"""What each kind of part must do.

Parts that hold tensors are `torch.nn.Module`s, and keep all that changes in parameters and
buffers. That is how checkpoints, worker processes and the compiler reach it. Draw random numbers
from torch's global generator, which the run seeds and saves.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from pgzoo.parts.batches import Rollout, Transitions
from pgzoo.parts.distribution import Distribution


class Trunk(nn.Module, ABC):
    """Layers that the policy and the critics share. They learn at the policy's rate.

    Features that leave it must still end with the `observations.mask_size` that came in last.
    """

    memory_size = 0
    """How many numbers it carries from step to step. They are 0 when an episode begins."""
    horizon = 1
    """The most steps that a gradient flows back through the memory."""

    @abstractmethod
    def forward(self, features: Tensor) -> Tensor:
        """The work that needs no memory, on `[…, features]`."""

    def recall(self, embedded: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """With a memory: `forward`'s output `[N, …]` → the features, and the next memory."""
        raise NotImplementedError


class Network(Protocol):
    """If it has a `trunk` attribute, then its modules take the features that this `Trunk` gives."""

    def __call__(self, outputs: int, extra_inputs: int = 0, gain: float = 1.0) -> nn.Module:
        """A new module that maps `[…, features + extra_inputs]` to `[…, outputs]`.

        `gain` scales the initial weights of its last layer. If there is a keyword `role`, it is
        given as "policy" where the policy calls, and as "critic" where any other part does.
        """


class Policy(nn.Module, ABC):
    """Two steps, so that a rollout can keep the behaviour distribution as one plain tensor."""

    @abstractmethod
    def forward(self, observation: Tensor) -> Tensor:
        """Encoded observations `[…, features]` → all that describes the distribution, `[…, P]`."""

    @abstractmethod
    def distribution(self, output: Tensor) -> Distribution:
        """Read `forward`'s output. This must not use any trained parameter."""


class Explorer(Protocol):
    def __call__(self, distribution: Distribution, step: Tensor) -> Tensor:
        """The actions to take, `[B, A]`. `step` is `[B]`, and 0 where an episode begins."""


class Advantage(Protocol):
    def __call__(
        self, rollout: Rollout, value: Tensor, next_value: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The advantage, and the target that the baseline should have predicted. All are `[T, B]`.

        `next_value` is V(next observation), even after a termination; it is 0 with no V.
        """


class WeightLayout:
    """How an optimizer's weights lie in one flat tensor."""

    def __init__(self, shapes: Iterable[torch.Size]) -> None:
        self.shapes = list(shapes)
        self.size = sum(shape.numel() for shape in self.shapes)

    def split(self, flat: Tensor) -> list[Tensor]:
        """A view of each weight's part of `flat`, in that weight's shape."""
        pieces = flat.split_with_sizes([shape.numel() for shape in self.shapes])
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]


class UpdateRule(Protocol):
    """A part of the kind `optimizer`. Each `make_optimizer` builds one, for its `layout`."""

    def __call__(self, gradient: Tensor, weights: Tensor) -> Tensor:
        """The step, which is multiplied by each weight's rate and subtracted. All are flat."""


class Schedule(Protocol):
    def __call__(self, progress: float, start: float, end: float) -> float:
        """The value once this share of the run's steps, from 0 to 1, has been taken."""


class Reward(Protocol):
    def __call__(self, batch: Transitions) -> Tensor:
        """The rewards to learn from, in place of `batch.reward`. It is called once for each batch.

        Observations are encoded, and have not passed through a trunk.
        """


class Baseline(nn.Module, ABC):
    lr = 0.0
    """The learning rate of its parameters, if it has any."""
    group_size = 1
    """How many episodes in a row must share their start."""

    @abstractmethod
    def forward(self, rollout: Rollout) -> Tensor:
        """What is subtracted, `[T, B]`. If it depends on the action, the gradient is biased."""

    def bootstrap(self, rollout: Rollout, value: Tensor) -> tuple[Tensor, Tensor]:
        """The `value` and `next_value` that the estimator builds its returns from."""
        return value, torch.zeros_like(value)

    def fit(self, rollout: Rollout, value: Tensor, target: Tensor) -> Tensor | None:
        """Learn from the targets: update buffers, or return a loss to be minimised."""
        return None


class Updater(nn.Module, ABC):
    period = 1
    phase = 0
    """The count of updates modulo `period`, set by the core. `forward` may branch on it."""

    @abstractmethod
    def forward(self, batch: Any) -> Mapping[str, Tensor]:
        """Hand the batch's losses to `Optimizer.minimize`, and return scalars to log.

        A result may instead have a value for each sample, for the feed to `review`.
        Losses are means: where episodes vary in length, the core weighs each batch by its size.
        Do not call `backward`, read tensors back to Python, or branch on their values.
        """

    def value(self, observation: Tensor) -> Tensor | None:
        """For `Agent.value`: what a critic of the updater's own expects of the greedy action."""
        return None

    def diagnose(self, batch: Any) -> Mapping[str, Tensor]:
        """More scalars, computed after the update when a row of metrics is due. Change nothing."""
        return {}


class MinibatchUpdater(Updater):
    """Learns from each rollout for some `epochs`: `forward` is called on shuffled `Minibatch`es.

    If its result "stop" is true, the rest of the rollout's minibatches are left out.
    """

    epochs: int
    batch_size: int

    @abstractmethod
    def begin(self, rollout: Rollout) -> Mapping[str, Tensor]:
        """See the whole rollout first. It runs in eval mode, with gradients turned off.

        It may read tensors and branch on them, and then runs as plain Python.
        Results of `[T, B, …]` become the minibatches' `notes`, and scalars are logged.
        """


class Collector(Protocol):
    """What a feed collects with. Its rollouts are raw, and never pass the step budget."""

    steps: int
    budget: float

    def segment(self, length: int, uniform: bool = False) -> Rollout:
        """The next `length` steps of every environment, or fewer at the end of the budget.

        With `uniform`, actions ignore a policy that began cold. The next call overwrites it.
        """

    def episodes(self, count: int, group: int = 1) -> Rollout | None:
        """Whole episodes, end to end in one column. None if the budget ran out before them.

        Each `group` of episodes in a row is reset with one seed, and so shares its start.
        """


class Feed(ABC):
    shape: tuple[int, ...] | None = None
    """`(T, B)` of its usual `Rollout`, `(N,)` of its `Replayed` batch, or None if that varies."""

    steps_per_update: float | None = None
    """Environment steps for each batch, if known."""

    @abstractmethod
    def batches(self, collector: Collector) -> Iterator[Transitions]:
        """Collect once, and yield the batches to learn from. Each is used before the next."""

    def preload(self, demos: Rollout) -> None:  # noqa: B027
        """Is given the raw steps of `--demos`, in one column, before a new run begins."""

    def cycle(self, envs: int) -> int:
        """How many calls of `batches` make a cycle that goes on from here, or 0 if none does.

        In a cycle the feed calls only `collector.segment` of one length, once in each call, and a
        `ReplayRing`'s `store` and `sample`. The core may then repeat those without it.
        """
        return 0

    def skip(self, steps: int) -> None:  # noqa: B027
        """The core has repeated the cycle for this many steps."""

    def review(self, results: Mapping[str, Tensor]) -> None:  # noqa: B027
        """Is given what the updater returned for the latest batch."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:  # noqa: B027
        pass
