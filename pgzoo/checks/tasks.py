"""Tiny environments whose right answers are known."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

Step = tuple[Any, float, bool, bool, dict[str, Any]]


class _Task(gym.Env[Any, Any]):
    def __init__(self, continuous: bool = False) -> None:
        self.observation_space = Box(-10, 10, (2,))
        self.action_space = Box(-1, 1, (1,)) if continuous else Discrete(2)
        self.cue = self.index = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.cue, self.index = 1 if self.np_random.random() < 0.5 else -1, 0
        return np.array([self.cue, 0], np.float32), {}

    def grade(self, action: Any) -> float:
        answer = 2 * action - 1 if isinstance(self.action_space, Discrete) else action[0]
        return float(1 + answer * self.cue) / 2


class Recall(_Task):
    """Answer a cue, and be paid one step later: 1 at best, and 0.5 by chance."""

    def step(self, action: Any) -> Step:
        self.index += 1
        if self.index == 2:
            return np.zeros(2, np.float32), self.owed, True, False, {}
        self.owed: float = self.grade(action)
        return np.array([0, self.owed], np.float32), 0.0, False, False, {}


class Clock(_Task):
    """Shows a cue and the step's index. One cue terminates at step 3; the other is cut at 4."""

    def step(self, action: Any) -> Step:
        self.index += 1
        terminated, truncated = (self.cue, self.index) == (1, 3), self.index == 4
        return (
            np.array([self.cue, self.index], np.float32),
            self.grade(action),
            terminated,
            truncated,
            {},
        )
