"""Several environments stepped together, each reset within the step that ends its episode."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from pgzoo.base.errors import Refused
from pgzoo.base.info import Info
from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces

RESULTS = ("observation", "next_observation", "reward", "terminated", "truncated")
_ARRAYS = (*RESULTS, "present", "over")


class EnvBatch(ABC):
    """Results land in fixed arrays with a row for each environment.

    `next_observation` is where the last action led. `observation` is what the next action sees,
    which differs where an episode has just ended.
    """

    device = "cpu"
    """Where its `tensors` lie. On a GPU the results land there, and not in the arrays."""
    has_gaps = False
    """Whether a step may pass an environment by, and idle ones cannot wait."""
    agents = 1
    """How many neighbouring rows play in one environment."""
    notice = ""
    """What the user should be told."""

    def __init__(self, spaces: Spaces, count: int) -> None:
        layout = spaces.observations
        self.spaces, self.count = spaces, count
        self.observation = np.zeros((count, layout.width), layout.dtype)
        self.next_observation = np.zeros_like(self.observation)
        self.reward = np.zeros(count)
        self.terminated = np.zeros(count, bool)
        self.truncated = np.zeros(count, bool)
        self.present, self.over = np.ones(count, bool), np.zeros(count, bool)
        """With gaps: the rows whose step was a true one. With agents: those whose game ended."""
        self.infos: dict[int, list[Info]] = defaultdict(list)
        """By game: the numbers of each episode that has ended, until the player takes them."""
        self.doubts: list[str] = []
        """Why the state that was last loaded may not be the one that was saved."""

    @cached_property
    def tensors(self) -> Any:
        """The arrays as tensors, under the same names."""
        import torch

        made = {name: torch.from_numpy(getattr(self, name)).to(self.device) for name in _ARRAYS}
        return SimpleNamespace(**made)

    @abstractmethod
    def reset(self, indices: Sequence[int]) -> None:
        """Begin a new episode in these environments."""

    def reset_with(self, seeds: Sequence[int]) -> None:
        """Begin a new episode in the first environments, alike wherever two seeds are equal."""
        raise Refused("This vector environment cannot repeat a start. Pass --no-native-envs.")

    @abstractmethod
    def step(self, actions: Array, active: Sequence[int]) -> list[int]:
        """Step the active environments, and return those whose episode ended.

        The others keep their state, and get a reward of 0.
        """

    @abstractmethod
    def state_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        """Go back to a saved moment. Return the environments that had to begin a new episode."""

    def close(self) -> None:  # noqa: B027
        """Release what the environments hold."""
