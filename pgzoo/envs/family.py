"""What a plugin implements for Gymnasium ids that need more than `gym.make`."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pgzoo.envs.batch import EnvBatch
from pgzoo.parts.spaces import Spaces

VectorForm = Callable[[Spaces, Sequence[int], int | None], EnvBatch]


class EnvFamily:
    """Environments that are made in one way, such as the games of an emulator."""

    def register(self) -> None:
        """Make the ids known to Gymnasium, or raise `Refused` if a package is missing.

        It is called for an id that fits the family's patterns, and for one that nobody knows.
        """

    def owns(self, spec: EnvSpec) -> bool:
        """Whether an environment that fits the patterns is really of this family."""
        return True

    def make(self, spec: EnvSpec, /, **arguments: Any) -> gym.Env[Any, Any]:
        return gym.make(spec, **arguments)

    def vector_form(self, spec: EnvSpec) -> VectorForm | None:
        """What builds a batch of this environment from spaces, seeds and an episode cap."""
        return None
