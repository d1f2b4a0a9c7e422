from collections.abc import Sequence
from typing import Any, cast

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from pgzoo import EnvBatch, Spaces


class CartPoleBatch(EnvBatch):
    """Gymnasium's vector CartPole spends a step on each reset, which would be a false transition.

    So carts are reset here, in the step that ends their episode.
    """

    def __init__(self, spaces: Spaces, seeds: Sequence[int]) -> None:
        super().__init__(spaces, len(seeds))
        self.carts = cast(Any, gym.make_vec("CartPole-v1", len(seeds), "vector_entry_point"))
        self.carts.reset(seed=seeds[0])
        self.carts.action_space = _Trusting()

    def reset(self, indices: Sequence[int]) -> None:
        for index in indices:
            self._start(index, self.carts.np_random)

    def reset_with(self, seeds: Sequence[int]) -> None:
        for index, seed in enumerate(seeds):
            self._start(index, np.random.default_rng(seed))

    def _start(self, index: int, generator: np.random.Generator) -> None:
        carts = self.carts
        start = generator.uniform(carts.low, carts.high, 4)
        carts.state[:, index] = self.observation[index] = start
        carts.steps[index], carts.prev_done[index] = 0, False

    def step(self, actions: NDArray[Any], active: Sequence[int]) -> list[int]:
        carts, before = self.carts, self.carts.state
        observation, self.reward[:], self.terminated[:], self.truncated[:], _ = carts.step(actions)
        self.next_observation[:] = observation
        if len(active) < self.count:
            idle = np.ones(self.count, bool)
            idle[active] = False
            np.copyto(carts.state, before, where=idle)
            carts.steps -= idle
            carts.prev_done[idle] = self.reward[idle] = 0
        self.observation[:] = carts.state.T
        ended: list[int] = carts.prev_done.nonzero()[0].tolist()
        self.reset(ended)
        return ended

    def state_dict(self) -> dict[str, Any]:
        generator = self.carts.np_random.bit_generator.state
        return {"state": self.carts.state, "steps": self.carts.steps, "generator": generator}

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        self.carts.state[:], self.carts.steps[:] = state["state"], state["steps"]
        self.carts.np_random.bit_generator.state = state["generator"]
        self.observation[:] = self.carts.state.T
        return []


class _Trusting:
    """The agent's actions are always in the space, and checking them takes a fifth of a step."""

    def contains(self, actions: object) -> bool:
        return True
