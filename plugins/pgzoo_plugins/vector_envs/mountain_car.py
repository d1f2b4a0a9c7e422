from typing import Any

import numpy as np
import torch
from gymnasium import Space
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from pgzoo import TensorEnv

WALL, SUMMIT, TOP_SPEED, GRAVITY = -1.2, 0.6, 0.07, 0.0025


class MountainCar(TensorEnv):
    """Moore's (1990) car, on a hill of height sin 3x. State: x, ẋ."""

    observation_space = Box(*np.array([[WALL, -TOP_SPEED], [SUMMIT, TOP_SPEED]], np.float32))
    action_space: Space[Any] = Discrete(3)
    max_episode_steps = 200
    goal = 0.5

    def __init__(self, goal_velocity: float = 0) -> None:
        self.goal_velocity = goal_velocity

    def initial(self, count: int) -> Tensor:
        x = torch.rand(count) / 5 - 0.6
        return torch.stack((x, torch.zeros_like(x)), 1)

    def observe(self, state: Tensor) -> Tensor:
        return state

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state, arrived = self.drive(state, 0.001 * (action - 1))
        return state, torch.full_like(state[:, 0], -1), arrived

    def drive(self, state: Tensor, push: Tensor) -> tuple[Tensor, Tensor]:
        x, speed = state.unbind(1)
        speed = (speed + push - GRAVITY * (3 * x).cos()).clamp(-TOP_SPEED, TOP_SPEED)
        x = (x + speed).clamp(WALL, SUMMIT)
        speed = speed.masked_fill((x <= WALL) & (speed < 0), 0)
        return torch.stack((x, speed), 1), (x >= self.goal) & (speed >= self.goal_velocity)


class ContinuousMountainCar(MountainCar):
    action_space = Box(-1, 1, (1,))
    max_episode_steps = 999
    goal = 0.45

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        effort = action[:, 0]
        state, arrived = self.drive(state, 0.0015 * effort.clamp(-1, 1))
        return state, 100 * arrived - 0.1 * effort * effort, arrived
