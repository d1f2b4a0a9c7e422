from torch import Tensor

from pgzoo import Advantage, Baseline, MakeOptimizer, Policy, Rollout, Updater, assign_credit
from pgzoo_plugins.updaters.on_policy import diagnose, explained_variance, standardized


class PolicyGradient(Updater):
    """Ascend mean(A_t · log π(a_t|s_t)) + β · mean(entropy), and fit the baseline beside it."""

    def __init__(
        self,
        policy: Policy,
        baseline: Baseline,
        advantage: Advantage,
        make_optimizer: MakeOptimizer,
        lr: float,
        entropy: float,
        standardize: bool,
        surrogate: str,
    ) -> None:
        super().__init__()
        self.policy, self.baseline, self.advantage = policy, baseline, advantage
        self.optimizer = make_optimizer({policy: lr, baseline: baseline.lr})
        self.entropy_weight, self.standardize, self.surrogate = entropy, standardize, surrogate

    def forward(self, batch: Rollout) -> dict[str, Tensor]:
        value, weight, target = assign_credit(batch, self.baseline, self.advantage)
        weight = standardized(weight) if self.standardize else weight

        distribution = self.policy.distribution(self.policy(batch.observation))
        score = distribution.log_prob(batch.action)
        if self.surrogate == "prob":
            score = (score - batch.log_prob).exp()  # ∇π / π_behaviour = ∇log π, while on-policy
        loss = -(weight * score).mean()
        scalars = {"policy_loss": loss}

        if self.entropy_weight:
            loss = loss.sub(distribution.entropy().mean(), alpha=self.entropy_weight)
        if (value_loss := self.baseline.fit(batch, value, target)) is not None:
            scalars["value_loss"] = value_loss
            scalars["explained_variance"] = explained_variance(value, target)
            loss = loss + value_loss
        self.optimizer.minimize(loss)
        return scalars

    def diagnose(self, batch: Rollout) -> dict[str, Tensor]:
        return diagnose(self.policy, batch)
