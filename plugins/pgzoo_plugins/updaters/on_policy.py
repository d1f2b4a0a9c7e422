"""What the on-policy updaters have in common."""

from abc import ABC

from torch import Tensor

from pgzoo import Advantage, Baseline, Minibatch, MinibatchUpdater, Policy, Rollout, assign_credit


def standardized(weight: Tensor) -> Tensor:
    return (weight - weight.mean()) / (weight.std() + 1e-8) if weight.numel() > 1 else weight


def explained_variance(value: Tensor, target: Tensor) -> Tensor:
    return 1 - (target - value.detach()).var(correction=0) / target.var(correction=0)


def sampled_kl(log_ratio: Tensor) -> Tensor:
    """KL(behaviour ‖ π) from log(π / π_behaviour): unbiased, and never negative."""
    return (log_ratio.expm1() - log_ratio).mean()


def diagnose(policy: Policy, batch: Rollout) -> dict[str, Tensor]:
    distribution = policy.distribution(policy(batch.observation))
    log_ratio = distribution.log_prob(batch.action) - batch.log_prob
    return {"entropy": distribution.entropy().mean(), "kl": sampled_kl(log_ratio)}


class InEpochs(MinibatchUpdater, ABC):
    """Assigns credit once for each rollout, and then fits the baseline on its minibatches."""

    def __init__(
        self,
        policy: Policy,
        baseline: Baseline,
        advantage: Advantage,
        epochs: int,
        batch_size: int,
        standardize: bool,
    ) -> None:
        super().__init__()
        self.policy, self.baseline, self.advantage = policy, baseline, advantage
        self.epochs, self.batch_size, self.standardize = epochs, batch_size, standardize
        self.has_critic = any(each.requires_grad for each in baseline.parameters())

    def begin(self, rollout: Rollout) -> dict[str, Tensor]:
        value, weight, target = assign_credit(rollout, self.baseline, self.advantage)
        weight = standardized(weight) if self.standardize else weight
        notes = {"advantage": weight, "target": target, "log_prob": rollout.log_prob}
        if self.has_critic:
            return notes | {"explained_variance": explained_variance(value, target)}
        self.baseline.fit(rollout, value, target)
        return notes

    def value_loss(self, batch: Minibatch) -> Tensor:
        loss = self.baseline.fit(batch, self.baseline(batch), batch.notes["target"])
        assert loss is not None, "a baseline with weights must return a loss from fit"
        return loss

    def diagnose(self, batch: Rollout) -> dict[str, Tensor]:
        return diagnose(self.policy, batch)
