"""The base of updaters that, like PPO, take several epochs on each rollout."""

from abc import ABC

from torch import Tensor

from pgzoo.parts.batches import Minibatch, Rollout
from pgzoo.parts.credit import assign_credit
from pgzoo.parts.kinds import Advantage, Baseline, MinibatchUpdater, Policy
from pgzoo.parts.on_policy import diagnose_policy, explained_variance, standardized


class EpochUpdater(MinibatchUpdater, ABC):
    """Assigns credit once for each rollout, and then fits the baseline on its minibatches.

    A subclass makes the optimizers and writes `forward`. A minibatch's notes are its `advantage`,
    its value `target`, and the `log_prob` that a probability ratio is taken against.
    """

    def __init__(
        self,
        policy: Policy,
        baseline: Baseline,
        advantage: Advantage,
        epochs: int,
        batch_size: int,
        standardize: bool = True,
    ) -> None:
        super().__init__()
        self.policy, self.baseline, self.advantage = policy, baseline, advantage
        self.epochs, self.batch_size, self.standardize = epochs, batch_size, standardize
        self.has_critic = any(each.requires_grad for each in baseline.parameters())

    def begin(self, rollout: Rollout) -> dict[str, Tensor]:
        value, weight, target = assign_credit(rollout, self.baseline, self.advantage)
        weight = standardized(rollout, weight) if self.standardize else weight
        log_prob = rollout.log_prob
        if rollout.corrects_lag:  # the ratio up to now is in the advantage already
            log_prob = self.policy.distribution(self.policy(rollout.observation)).log_prob(
                rollout.action
            )
        notes = {"advantage": weight, "target": target, "log_prob": log_prob}
        if self.has_critic:
            return notes | {"explained_variance": explained_variance(rollout, value, target)}
        self.baseline.fit(rollout, value, target)
        return notes

    def value_loss(self, batch: Minibatch) -> Tensor:
        """Of the baseline, if it `has_critic`."""
        loss = self.baseline.fit(batch, self.baseline(batch), batch.notes["target"])
        assert loss is not None, "a baseline with weights must return a loss from fit"
        return loss

    def diagnose(self, batch: Rollout) -> dict[str, Tensor]:
        return diagnose_policy(self.policy, batch)
