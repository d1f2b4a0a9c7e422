from torch import Tensor

from pgzoo import Advantage, Baseline, MakeOptimizer, Policy, Rollout, Updater, assign_credit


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
        if self.standardize and weight.numel() > 1:
            weight = (weight - weight.mean()) / (weight.std() + 1e-8)

        distribution = self.policy.distribution(self.policy(batch.observation))
        score = distribution.log_prob(batch.action)
        if self.surrogate == "prob":
            score = (score - batch.log_prob).exp()  # ∇π / π_behaviour = ∇log π, while on-policy
        loss = -(weight * score).mean()
        scalars = {"policy_loss": loss}

        if self.entropy_weight:
            loss = loss.sub(distribution.entropy().mean(), alpha=self.entropy_weight)
        if (value_loss := self.baseline.fit(batch, value, target)) is not None:
            unexplained = (target - value.detach()).var(correction=0) / target.var(correction=0)
            scalars |= {"value_loss": value_loss, "explained_variance": 1 - unexplained}
            loss = loss + value_loss
        self.optimizer.minimize(loss)
        return scalars

    def diagnose(self, batch: Rollout) -> dict[str, Tensor]:
        distribution = self.policy.distribution(self.policy(batch.observation))
        log_ratio = distribution.log_prob(batch.action) - batch.log_prob
        return {
            "entropy": distribution.entropy().mean(),
            # KL(behaviour ‖ updated), by an unbiased estimate that is never negative.
            "kl": (log_ratio.expm1() - log_ratio).mean(),
        }
