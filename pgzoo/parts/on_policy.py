"""What on-policy updaters have in common."""

from torch import Tensor

from pgzoo.parts.batches import Rollout
from pgzoo.parts.distribution import Distribution
from pgzoo.parts.kinds import Policy


def standardized(rollout: Rollout, weight: Tensor) -> Tensor:
    """With mean 0 and deviation 1 over the rollout's steps."""
    if weight.numel() < 2:
        return weight
    return (weight - rollout.mean(weight)) / (rollout.variance(weight, 1).sqrt() + 1e-8)


def explained_variance(rollout: Rollout, value: Tensor, target: Tensor) -> Tensor:
    return 1 - rollout.variance(target - value.detach()) / rollout.variance(target)


def sampled_kl(log_ratio: Tensor) -> Tensor:
    """KL(behaviour ‖ π) from log(π / π_behaviour): unbiased, and never negative."""
    return (log_ratio.expm1() - log_ratio).mean()


def entropy_bonus(
    rollout: Rollout, distribution: Distribution, weight: float | Tensor
) -> Tensor | float:
    """β · mean(entropy). A β that is fixed at 0 costs nothing."""
    return (
        weight * rollout.mean(distribution.entropy()) if isinstance(weight, Tensor) or weight else 0
    )


def diagnose_policy(policy: Policy, batch: Rollout) -> dict[str, Tensor]:
    """The `entropy` and `kl` that on-policy runs log."""
    distribution = policy.distribution(policy(batch.observation))
    log_ratio = distribution.log_prob(batch.action) - batch.log_prob
    return {"entropy": distribution.entropy().mean(), "kl": sampled_kl(log_ratio)}
