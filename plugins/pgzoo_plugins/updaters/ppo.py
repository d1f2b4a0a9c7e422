import torch
from torch import Tensor

from pgzoo import Advantage, Baseline, MakeOptimizer, Minibatch, Policy
from pgzoo_plugins.updaters.on_policy import InEpochs


class ProximalPolicyOptimization(InEpochs):
    """Ascend mean(min(ρ A, clip(ρ, 1 − ε, 1 + ε) A)) + β · mean(entropy).

    ρ is π / π_behaviour.
    """

    def __init__(
        self,
        policy: Policy,
        baseline: Baseline,
        advantage: Advantage,
        make_optimizer: MakeOptimizer,
        lr: float,
        epochs: int,
        batch_size: int,
        standardize: bool,
        clip: float,
        entropy: float,
    ) -> None:
        super().__init__(policy, baseline, advantage, epochs, batch_size, standardize)
        self.optimizer = make_optimizer({policy: lr, baseline: baseline.lr})
        self.clip, self.entropy_weight = clip, entropy

    def forward(self, batch: Minibatch) -> dict[str, Tensor]:
        advantage = batch.notes["advantage"]
        distribution = self.policy.distribution(self.policy(batch.observation))
        ratio = (distribution.log_prob(batch.action) - batch.notes["log_prob"]).exp()
        # min(ρ A, clip(ρ) A) = min(ρ A, A + ε |A|)
        most = advantage.add(advantage.abs(), alpha=self.clip)
        loss = -torch.clamp(ratio * advantage, max=most).mean()
        scalars = {"policy_loss": loss}

        if self.entropy_weight:
            loss = loss.sub(distribution.entropy().mean(), alpha=self.entropy_weight)
        if self.has_critic:
            scalars["value_loss"] = self.value_loss(batch)
            loss = loss + scalars["value_loss"]
        self.optimizer.minimize(loss)
        return scalars
