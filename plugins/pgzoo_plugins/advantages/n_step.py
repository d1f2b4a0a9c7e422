import torch
from torch import Tensor

from pgzoo import Rollout
from pgzoo_plugins.advantages.reward_to_go import reward_to_go
from pgzoo_plugins.advantages.td import td


def n_step_return(
    rollout: Rollout, value: Tensor, next_value: Tensor, *, gamma: float, n_step: int | None
) -> tuple[Tensor, Tensor]:
    """A_t = r_t + γ r_{t+1} + … + γ^(n−1) r_{t+n−1} + γ^n V(s_{t+n}) − V(s_t).

    n shrinks where the episode or the rollout ends first. With no n, that is A3C's estimator.
    """
    if n_step is None or n_step >= len(value):
        return reward_to_go(rollout, value, next_value, gamma=gamma)
    _, one_step = td(rollout, value, next_value, gamma=gamma)
    returns = one_step
    for _ in range(n_step - 1):
        longer = rollout.reward + gamma * returns.roll(-1, 0)
        returns = torch.where(rollout.continues, longer, one_step)
    return returns - value, returns
