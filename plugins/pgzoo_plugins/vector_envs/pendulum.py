import math

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from pgzoo import TensorEnv

TIME_STEP, TOP_SPIN, TOP_TORQUE = 0.05, 8.0, 2.0
_BOUNDS = np.array([1, 1, TOP_SPIN], np.float32)


def wrapped(angle: Tensor) -> Tensor:
    """Into −π to π."""
    return angle - math.tau * (angle / math.tau).round()


class Pendulum(TensorEnv):
    """A rod of unit mass and length: θ̈ = 3g/2 · sin θ + 3u. State: θ from upright, θ̇."""

    observation_space = Box(-_BOUNDS, _BOUNDS)
    action_space = Box(-TOP_TORQUE, TOP_TORQUE, (1,))
    max_episode_steps = 200

    def __init__(self, g: float = 10.0) -> None:
        self.g = g

    def initial(self, count: int) -> Tensor:
        angle, spin = (2 * torch.rand(2, count) - 1).unbind()
        return torch.stack((math.pi * angle, spin), 1)

    def observe(self, state: Tensor) -> Tensor:
        angle, spin = state.unbind(1)
        return torch.stack((angle.cos(), angle.sin(), spin), 1)

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (angle, spin), torque = state.unbind(1), action[:, 0].clamp(-TOP_TORQUE, TOP_TORQUE)
        cost = angle * angle + 0.1 * spin * spin + 0.001 * torque * torque
        spin = spin + TIME_STEP * (1.5 * self.g * angle.sin() + 3 * torque)
        spin = spin.clamp(-TOP_SPIN, TOP_SPIN)
        state = torch.stack((wrapped(angle + TIME_STEP * spin), spin), 1)
        return state, -cost, torch.zeros_like(cost, dtype=torch.bool)
