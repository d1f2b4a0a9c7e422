from torch import Tensor

from pgzoo import Rollout, discounted_sum


def episode_return(
    rollout: Rollout, value: Tensor, next_value: Tensor, *, gamma: float
) -> tuple[Tensor, Tensor]:
    """A_t = G_0 − b_t, where G_0 = Σ_k γ^k r_k is the return of the whole episode.

    The baseline learns to predict G_0, not the value of a state, so nothing bootstraps from it.
    """
    to_go = discounted_sum(rollout.reward, gamma * rollout.continues)
    # Carry each episode's first return forward: a sum that runs backwards, on reversed time.
    first = rollout.step == 0
    total = discounted_sum((to_go * first).flip(0), ~first.flip(0)).flip(0)
    return total - value, total
