import math

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from pgzoo import TensorEnv

GRAVITY, PUSH, TIME_STEP = 9.8, 10.0, 0.02
POLE_MASS, ALL_MASS, HALF_POLE = 0.1, 1.1, 0.5
TRACK, TILT = 2.4, math.radians(12)
_BOUNDS = np.array([2 * TRACK, np.inf, 2 * TILT, np.inf], np.float32)


class CartPole(TensorEnv):
    """Barto, Sutton and Anderson (1983) without friction, by Euler's method. State: x, ẋ, θ, θ̇."""

    observation_space = Box(-_BOUNDS, _BOUNDS)
    action_space = Discrete(2)
    max_episode_steps = 500

    def __init__(self, sutton_barto_reward: bool = False) -> None:
        self.punishes_the_fall = sutton_barto_reward

    def initial(self, count: int) -> Tensor:
        return torch.rand(count, 4) / 10 - 0.05

    def observe(self, state: Tensor) -> Tensor:
        return state

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, speed, angle, spin = state.unbind(1)
        sin, cos, lever = angle.sin(), angle.cos(), POLE_MASS * HALF_POLE / ALL_MASS
        drive = (2 * action - 1) * (PUSH / ALL_MASS) + lever * spin * spin * sin
        turning = (GRAVITY * sin - cos * drive) / (HALF_POLE * 4 / 3 - lever * cos * cos)
        rates = speed, drive - lever * turning * cos, spin, turning
        pairs = zip((x, speed, angle, spin), rates, strict=True)
        x, speed, angle, spin = (value + TIME_STEP * rate for value, rate in pairs)
        fell = (x.abs() > TRACK) | (angle.abs() > TILT)
        reward = -fell.float() if self.punishes_the_fall else torch.ones_like(x)
        return torch.stack((x, speed, angle, spin), 1), reward, fell
