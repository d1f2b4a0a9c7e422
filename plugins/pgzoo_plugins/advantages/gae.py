from torch import Tensor

from pgzoo import Rollout, discounted_sum
from pgzoo_plugins.advantages.td import td


def gae(
    rollout: Rollout, value: Tensor, next_value: Tensor, *, gamma: float, gae_lambda: float
) -> tuple[Tensor, Tensor]:
    """A_t = δ_t + γ λ A_{t+1}, within an episode. The critic's target is the λ-return, A + V."""
    delta, _ = td(rollout, value, next_value, gamma=gamma)
    advantage = discounted_sum(delta, gamma * gae_lambda * rollout.continues)
    return advantage, advantage + value
