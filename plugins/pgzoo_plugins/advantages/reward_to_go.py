import torch
from torch import Tensor

from pgzoo import Rollout, discounted_sum


def reward_to_go(
    rollout: Rollout, value: Tensor, next_value: Tensor, *, gamma: float
) -> tuple[Tensor, Tensor]:
    """A_t = G_t − b_t, where G_t = r_t + γ G_{t+1}.

    Where an episode is cut short, V(s′) stands in for the rest of it. With no V, that is 0.
    """
    rest = torch.where(rollout.continues | rollout.terminated, 0, next_value)
    returns = discounted_sum(rollout.reward + gamma * rest, gamma * rollout.continues)
    return returns - value, returns
