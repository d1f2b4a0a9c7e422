"""Tiny environments whose right answers are known."""

from collections.abc import Collection
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Tuple

from pgzoo import tags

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


class _Pictured(gym.ObservationWrapper[Any, Any, Any]):
    """Each value is the brightness of a stripe."""

    def __init__(self, task: _Task) -> None:
        super().__init__(task)
        self.observation_space = Box(0, 255, (12, 12), np.uint8)

    def observation(self, observation: Any) -> Any:
        return np.tile((50 * (1 + observation)).astype(np.uint8).repeat(6), (12, 1))


class _Mixed(gym.ActionWrapper[Any, Any, Any]):
    """A switch and a dial each give half of the answer."""

    def __init__(self, task: _Task) -> None:
        super().__init__(task)
        self.action_space = Tuple([Discrete(2), task.action_space])

    def action(self, action: Any) -> Any:
        return (2 * action[0] - 1 + action[1]) / 2


class _WithGoals(gym.ObservationWrapper[Any, Any, Any]):
    """What is achieved is the reward, and it is paid whatever the goal."""

    def __init__(self, task: _Task) -> None:
        super().__init__(task)
        goal = Box(0, 1, (1,))
        self.observation_space = Dict(
            achieved_goal=goal, desired_goal=goal, seen=task.observation_space
        )
        self._reward = 0.0

    def reset(self, **arguments: Any) -> Any:
        self._reward = 0.0
        return super().reset(**arguments)

    def step(self, action: Any) -> Any:
        observation, self._reward, *rest = self.env.step(action)  # type: ignore[assignment]
        return self.observation(observation), self._reward, *rest

    def observation(self, observation: Any) -> Any:
        return {"achieved_goal": [self._reward], "desired_goal": [1], "seen": observation}

    def compute_reward(self, achieved: Any, desired: Any, info: Any) -> float:
        return float(achieved[0])


def in_spaces(task: type[_Task], space_tags: Collection[str]) -> gym.Env[Any, Any]:
    """The task, with spaces that have these tags."""
    env: Any = task(continuous=tags.DISCRETE_ACTIONS not in space_tags)
    env = _Mixed(env) if tags.MIXED_ACTIONS in space_tags else env
    env = _WithGoals(env) if tags.GOALS in space_tags else env
    return _Pictured(env) if tags.IMAGES in space_tags else env
