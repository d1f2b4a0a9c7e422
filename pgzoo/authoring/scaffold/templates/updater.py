from torch import Tensor

import pgzoo


class ClippedWeights(pgzoo.Updater):
    """The policy gradient with each advantage clipped. State the loss; the core does the rest."""

    def __init__(
        self,
        policy: pgzoo.Policy,
        baseline: pgzoo.Baseline,
        advantage: pgzoo.Advantage,
        make_optimizer: pgzoo.MakeOptimizer,
        lr: float,
        weight_limit: float,
    ) -> None:
        super().__init__()
        self.policy, self.baseline, self.advantage = policy, baseline, advantage
        self.optimizer = make_optimizer({policy: lr, baseline: baseline.lr})
        self.limit = weight_limit

    def forward(self, batch: pgzoo.Rollout) -> dict[str, Tensor]:
        value, weight, target = pgzoo.assign_credit(batch, self.baseline, self.advantage)
        log_prob = self.policy.distribution(self.policy(batch.observation)).log_prob(batch.action)
        loss = -batch.mean(weight.clamp(-self.limit, self.limit) * log_prob)
        value_loss = self.baseline.fit(batch, value, target)
        self.optimizer.minimize(loss if value_loss is None else loss + value_loss)
        return {"policy_loss": loss}
