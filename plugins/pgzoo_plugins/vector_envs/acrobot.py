import math
from collections.abc import Sequence

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor

from pgzoo import TensorEnv
from pgzoo_plugins.vector_envs.pendulum import wrapped

GRAVITY, TIME_STEP = 9.8, 0.2
TOP_SPINS = 4 * math.pi, 9 * math.pi
_BOUNDS = np.array([1, 1, 1, 1, *TOP_SPINS], np.float32)


class Acrobot(TensorEnv):
    """Sutton and Barto's (1998) equations, by one Runge–Kutta step. State: θ₁, θ₂, θ̇₁, θ̇₂.

    Each link has a mass, a length and a moment of inertia of 1, and its centre in the middle.
    """

    observation_space = Box(-_BOUNDS, _BOUNDS)
    action_space = Discrete(3)
    max_episode_steps = 500

    def initial(self, count: int) -> Tensor:
        return torch.rand(count, 4) / 5 - 0.1

    def observe(self, state: Tensor) -> Tensor:
        upper, lower, *spins = state.unbind(1)
        return torch.stack((upper.cos(), upper.sin(), lower.cos(), lower.sin(), *spins), 1)

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        start, torque = state.unbind(1), action - 1.0
        slopes = [_rates(start, torque)]
        for share in (0.5, 0.5, 1):
            slopes.append(_rates(_moved(start, slopes[-1], share * TIME_STEP), torque))
        blend = [a + 2 * (b + c) + d for a, b, c, d in zip(*slopes, strict=True)]
        upper, lower, *spins = _moved(start, blend, TIME_STEP / 6)
        spins = [spin.clamp(-top, top) for spin, top in zip(spins, TOP_SPINS, strict=True)]
        high_enough = -upper.cos() - (upper + lower).cos() > 1
        state = torch.stack((wrapped(upper), wrapped(lower), *spins), 1)
        return state, high_enough.float() - 1, high_enough


def _moved(state: Sequence[Tensor], rates: Sequence[Tensor], time: float) -> list[Tensor]:
    return [value + time * rate for value, rate in zip(state, rates, strict=True)]


def _rates(state: Sequence[Tensor], torque: Tensor) -> list[Tensor]:
    upper, lower, upper_spin, lower_spin = state
    sin, cos = lower.sin(), lower.cos()
    d1, d2 = 3.5 + cos, 1.25 + cos / 2
    phi2 = GRAVITY / 2 * (upper + lower).sin()
    phi1 = 1.5 * GRAVITY * upper.sin() + phi2 - sin * lower_spin * (lower_spin / 2 + upper_spin)
    push = torque + d2 / d1 * phi1 - sin * upper_spin * upper_spin / 2 - phi2
    lower_turning = push / (1.25 - d2 * d2 / d1)
    return [upper_spin, lower_spin, -(d2 * lower_turning + phi1) / d1, lower_turning]
