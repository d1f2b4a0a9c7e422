"""Tiny environments whose right answers are known."""

import ctypes
import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary


class Counter(gym.Env):
    """The observation is the step's index, and each step pays 1."""

    observation_space = Box(0, np.inf, (1,))
    action_space = Discrete(2)

    def __init__(self, length=3, ending="truncated", reuse_array=False):
        self.length, self.ending, self.reuse_array = length, ending, reuse_array
        self.array = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.index = 0
        return self.observe(), {}

    def step(self, action):
        self.index += 1
        over = self.index == self.length
        terminated, truncated = self.ending != "truncated", self.ending != "terminated"
        return self.observe(), 1.0, over and terminated, over and truncated, {}

    def observe(self):
        self.array[0] = self.index
        return self.array if self.reuse_array else self.array.copy()


class Spaced(gym.Env):
    """Any pair of spaces. It insists that actions lie in theirs, and keeps them."""

    def __init__(self, observation_space=None, action_space=None, actions=None):
        self.observation_space = (
            Box(-1, 1, (2,)) if observation_space is None else observation_space
        )
        self.action_space = Discrete(2) if action_space is None else action_space
        self.actions = [] if actions is None else actions

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.index = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        assert getattr(action, "dtype", None) == self.action_space.dtype
        self.actions.append(action)
        self.index += 1
        return self.observation_space.sample(), self.np_random.random(), False, self.index == 4, {}


class Boiler(gym.Env):
    """Hold water at a set temperature, in raw units: kelvin, watts and a cost in the hundreds.

    Without `income`, half power always scores about −9,000 and the best control about −700.
    """

    observation_space = Box(250, 400, (2,), np.float64)

    def __init__(self, discrete=False, income=0.0):
        self.action_space = Discrete(6) if discrete else Box(0, 5000, (1,))
        self.income = income

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.temperature, self.target = self.np_random.uniform(295, 315, 2)
        self.index = 0
        return np.array([self.temperature, self.target]), {}

    def step(self, action):
        watts = 1000 * action if isinstance(self.action_space, Discrete) else float(action[0])
        self.temperature += watts / 1000 - (self.temperature - 290) / 10
        self.index += 1
        reward = self.income - 30 * abs(self.temperature - self.target)
        return np.array([self.temperature, self.target]), reward, False, self.index == 30, {}


class Faulty(Counter):
    """Goes wrong in a chosen way at its `at`-th step, after leaving its process id in `pids`."""

    def __init__(self, fault, at=20, pids=None):
        super().__init__(length=5)
        self.fault, self.left, self.pids = fault, at, pids

    def step(self, action):
        if self.pids and self.index == 0:
            Path(self.pids, str(os.getpid())).touch()
        observation, reward, *rest = super().step(action)
        self.left -= 1
        match self.fault if self.left == 0 else None:
            case "raise":
                raise OSError("the pump [/bold] is dry")
            case "exit":
                raise SystemExit(0)
            case "nan-reward":
                reward = np.nan
            case "inf-reward":
                reward = np.inf
            case "nan-observation":
                observation[0] = np.nan
            case "wrong-shape":
                observation = np.zeros(3)
            case "old-api":
                rest.pop()
            case "print":
                print("noise from Python")
                ctypes.CDLL(None).printf(b"noise from C\n")
            case "stall":
                time.sleep(600)
            case "deadlock":  # in C, with Python's lock held
                Path("deadlocked").touch()
                mutex = ctypes.create_string_buffer(64)
                for _ in range(2):
                    ctypes.PyDLL(None).pthread_mutex_lock(mutex)
            case "segfault":
                ctypes.string_at(0)
            case "terminate":
                os.kill(os.getpid(), signal.SIGTERM)
            case "die":
                os.kill(os.getpid(), signal.SIGKILL)
        return observation, reward, *rest


class Corridor(gym.Env):
    """A cue shows at the first step only, and must be repeated at the last. Chance gets 0.5."""

    observation_space, action_space = Box(-1, 1, (2,)), Discrete(2)

    def __init__(self, length=6):
        self.length = length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.index = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.index += 1
        over = self.index == self.length
        observation = np.float32([0, self.index == self.length - 1])
        return observation, float(over and action == self.cue), over, False, {}


class Catch(gym.Env):
    """Move a paddle under a falling ball, from pixels. A catch pays 1; chance gets about 0.2."""

    observation_space, action_space = Box(0, 255, (10, 10, 1), np.uint8), Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.ball, self.paddle, self.height = int(self.np_random.integers(5)), 2, 0
        return self.draw(), {}

    def step(self, action):
        self.paddle, self.height = min(4, max(0, self.paddle + action - 1)), self.height + 1
        over = self.height == 4
        return self.draw(), float(over and self.paddle == self.ball), over, False, {}

    def draw(self):
        cells = np.zeros((5, 5, 1), np.uint8)
        cells[self.height, self.ball], cells[4, self.paddle] = 255, 128
        return cells.repeat(2, 0).repeat(2, 1)


class Doors(gym.Env):
    """Four times, the last open door pays 1. Trying a locked one is an error."""

    action_space = Discrete(4, start=1)

    def __init__(self, source="info", spoil=lambda mask: mask):
        self.source, self.spoil = source, spoil
        self.observation_space = Box(0, 4, (1,))
        if source == "observation":
            self.observation_space = Dict(clock=Box(0, 4, (1,)), action_mask=MultiBinary(4))
        if source == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.index = 0
        return self.observe()

    def step(self, action):
        assert self.mask[action - 1], "that door is locked"
        self.index += 1
        reward = float(action == np.flatnonzero(self.mask)[-1] + 1)
        observation, info = self.observe()
        return observation, reward, False, self.index == 4, info

    def observe(self):
        mask = self.np_random.permutation(np.int8([0, 0, 1, 1])) * (self.index < 4)
        self.mask, clock = self.spoil(mask), np.float32([self.index])
        if self.source == "observation":
            return {"clock": clock, "action_mask": self.mask}, {}
        return clock, {"action_mask": self.mask} if self.source == "info" else {}
