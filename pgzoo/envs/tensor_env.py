"""An environment as three plain torch functions, which run inside the native loop."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from gymnasium import Space

if TYPE_CHECKING:
    from torch import Tensor


class TensorEnv(ABC):
    """Many copies at once. The core does the resets, the time limit, seeding and checkpoints.

    A state is a tensor or a dict of tensors, each `[count, …]`. Draw from torch's generator.
    """

    observation_space: Space[Any]
    """Of one copy, as is `action_space`."""
    action_space: Space[Any]
    max_episode_steps: int | None = None

    @abstractmethod
    def initial(self, count: int) -> Any:
        """The states in which `count` episodes begin."""

    @abstractmethod
    def observe(self, state: Any) -> Any:
        """A tensor `[count, …]` for each array of the observation space, nested as it is."""

    @abstractmethod
    def step(self, state: Any, action: Any) -> "tuple[Any, Tensor, Tensor]":
        """The next state, the reward and whether the episode terminated. Actions are in the
        environment's units."""
