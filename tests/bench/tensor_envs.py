"""Tensor environments that no default was tuned for."""

import torch
from gymnasium.spaces import Box, Discrete

from pgzoo import TensorEnv


class Chain(TensorEnv):
    """Only the far end of 50 cells pays."""

    observation_space, action_space, max_episode_steps = Discrete(50), Discrete(2), 70

    def initial(self, count):
        return torch.zeros(count, dtype=torch.int64)

    def observe(self, cell):
        return cell

    def step(self, cell, action):
        forwards = action == cell % 2  # so that no one action is always right
        cell = (cell + 2 * forwards - 1).clamp(min=0)
        return cell, cell == 49, cell == 49


class Lander(TensorEnv):
    """Steer to the origin against gravity and gusts, with three thrusters."""

    observation_space, action_space, max_episode_steps = Box(-9, 9, (4,)), Discrete(4), 200
    thrusts = torch.tensor([[0.0, -1], [-1, -1], [1, -1], [0, 1]])

    def initial(self, count):
        return {"place": torch.randn(count, 2) / 2, "speed": torch.zeros(count, 2)}

    def observe(self, state):
        return torch.cat((state["place"], state["speed"]), 1)

    def step(self, state, action):
        push = self.thrusts[action] + torch.randn_like(state["speed"]) / 4
        speed = 0.98 * state["speed"] + push / 20
        place = state["place"] + speed / 10
        distance = place.norm(dim=1)
        return {"place": place, "speed": speed}, 1 - distance / 3, distance > 3
