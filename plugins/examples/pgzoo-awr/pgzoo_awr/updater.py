from torch import Tensor

from pgzoo import Advantage, Baseline, MakeOptimizer, Policy, Rollout, Updater, assign_credit


class WeightedRegression(Updater):
    """Ascend mean(min(exp(A / β), max_weight) · log π(a|s)), and regress V on the λ-return."""

    def __init__(
        self,
        policy: Policy,
        baseline: Baseline,
        advantage: Advantage,
        make_optimizer: MakeOptimizer,
        lr: float,
        temperature: float,
        max_weight: float,
    ) -> None:
        super().__init__()
        self.policy, self.baseline, self.advantage = policy, baseline, advantage
        self.optimizer = make_optimizer({policy: lr, baseline: baseline.lr})
        self.temperature, self.max_weight = temperature, max_weight

    def forward(self, batch: Rollout) -> dict[str, Tensor]:
        value, advantage, target = assign_credit(batch, self.baseline, self.advantage)
        advantage = (advantage - advantage.mean()) / (advantage.std(correction=0) + 1e-8)
        weight = (advantage / self.temperature).exp().clamp(max=self.max_weight)
        log_prob = self.policy.distribution(self.policy(batch.observation)).log_prob(batch.action)
        policy_loss = -(weight * log_prob).mean()
        value_loss = self.baseline.fit(batch, value, target)
        assert value_loss is not None, "the updater requires a learned value function"
        self.optimizer.minimize(policy_loss + value_loss)
        return {"policy_loss": policy_loss, "value_loss": value_loss}
