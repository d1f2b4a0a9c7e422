from torch import Tensor

from pgzoo import (
    Advantage,
    Baseline,
    MakeOptimizer,
    Policy,
    Rollout,
    Updater,
    assign_credit,
    diagnose_policy,
    entropy_bonus,
    explained_variance,
    standardized,
)
from pgzoo_plugins.updaters.entropy_floor import floor_penalty


class PolicyGradient(Updater):
    """Ascend mean(A_t · log π(a_t|s_t)) + β · mean(entropy), and fit the baseline beside it."""

    def __init__(
        self,
        policy: Policy,
        baseline: Baseline,
        advantage: Advantage,
        make_optimizer: MakeOptimizer,
        lr: float,
        entropy: float | Tensor,
        min_entropy: float | Tensor | None,
        standardize: bool,
        surrogate: str,
    ) -> None:
        super().__init__()
        self.policy, self.baseline, self.advantage = policy, baseline, advantage
        self.optimizer = make_optimizer({policy: lr, baseline: baseline.lr})
        self.min_entropy = min_entropy
        self.entropy_weight, self.standardize, self.surrogate = entropy, standardize, surrogate

    def forward(self, batch: Rollout) -> dict[str, Tensor]:
        value, weight, target = assign_credit(batch, self.baseline, self.advantage)
        weight = standardized(batch, weight) if self.standardize else weight

        distribution = self.policy.distribution(self.policy(batch.observation))
        score = distribution.log_prob(batch.action)
        if self.surrogate == "prob":
            # ∇π / π_behaviour = ∇log π, while on-policy. An estimator may have the ratio already.
            score = (score - (score.detach() if batch.corrects_lag else batch.log_prob)).exp()
        scalars = {"policy_loss": -batch.mean(weight * score)}

        loss = scalars["policy_loss"] - entropy_bonus(batch, distribution, self.entropy_weight)
        if self.min_entropy is not None:
            loss = loss + floor_penalty(batch, distribution, self.min_entropy)
        if (value_loss := self.baseline.fit(batch, value, target)) is not None:
            scalars["value_loss"] = value_loss
            scalars["explained_variance"] = explained_variance(batch, value, target)
            loss = loss + value_loss
        self.optimizer.minimize(loss)
        return scalars

    def diagnose(self, batch: Rollout) -> dict[str, Tensor]:
        return diagnose_policy(self.policy, batch)
