"""One copy of a `TensorEnv` as a Gymnasium environment, so that wrappers can take it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from pgzoo.envs.tensor_env import TensorEnv
from pgzoo.parts.leaves import leaves_of, nest


class OneCopy(gym.Env[Any, Any]):
    def __init__(self, env: TensorEnv) -> None:
        self._env, self._state = env, None
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        with self._own_draws():
            self._state = self._env.initial(1)
            return self._observation(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        leaves = leaves_of(self.action_space, "action")
        arrays = (np.asarray(leaf.pick(action), leaf.space.dtype) for leaf in leaves)
        batch = nest(self.action_space, (torch.tensor(array)[None] for array in arrays))
        with self._own_draws():
            self._state, reward, terminated = self._env.step(self._state, batch)
            return self._observation(), float(reward), bool(terminated), False, {}

    def _observation(self) -> Any:
        batch = self._env.observe(self._state)
        leaves = leaves_of(self.observation_space, "observation")
        arrays = (np.array(f.pick(batch).tolist(), f.space.dtype).reshape(f.shape) for f in leaves)
        return nest(self.observation_space, (array[()] for array in arrays))

    @contextmanager
    def _own_draws(self) -> Iterator[None]:
        with torch.random.fork_rng([]), torch.no_grad():
            torch.default_generator.manual_seed(int(self.np_random.integers(2**63)))
            yield
