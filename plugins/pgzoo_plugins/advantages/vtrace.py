import torch
from torch import Tensor

from pgzoo import Policy, Rollout, discounted_sum
from pgzoo_plugins.advantages.td import td


def vtrace(
    rollout: Rollout,
    value: Tensor,
    next_value: Tensor,
    *,
    policy: Policy,
    gamma: float,
    rho_clip: float,
    trace_clip: float,
) -> tuple[Tensor, Tensor]:
    """v_t − V(s_t) = ρ_t δ_t + γ c_t (v_{t+1} − V(s_{t+1})), where v is the critic's target.

    A_t = ρ_t (r_t + γ v_{t+1} − V(s_t)).
    ρ and c are π / π_behaviour, each clipped. On-policy, this is the n-step return.
    """
    log_prob = policy.distribution(policy(rollout.observation)).log_prob(rollout.action)
    ratio = (log_prob - rollout.log_prob).exp()
    rho, c = ratio.clamp(max=rho_clip), ratio.clamp(max=trace_clip)
    delta, _ = td(rollout, value, next_value, gamma=gamma)
    correction = discounted_sum(rho * delta, gamma * c * rollout.continues)
    following = torch.where(rollout.continues, correction.roll(-1, 0), 0)
    return rho * (delta + gamma * following), value + correction
