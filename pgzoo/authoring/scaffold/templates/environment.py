import torch
from gymnasium.spaces import Box
from torch import Tensor

from pgzoo import TensorEnv


class Puck(TensorEnv):
    """Push a puck to the middle of the ice. `--env-arg` values go to the constructor."""

    observation_space = Box(-10, 10, (2,))  # of one copy
    action_space = Box(-1, 1, (2,))
    max_episode_steps = 50

    def __init__(self, push: float = 0.1) -> None:
        self.push = push

    def initial(self, count: int) -> Tensor:
        return torch.rand(count, 2) * 2 - 1

    def observe(self, state: Tensor) -> Tensor:
        return state

    def step(self, state: Tensor, action: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        state = state + self.push * action
        distance = state.norm(dim=-1)
        return state, -distance, distance > 5  # the next state, the reward, terminated
