import torch
from torch import Tensor

from pgzoo import (
    Advantage,
    Baseline,
    EpochUpdater,
    MakeOptimizer,
    Minibatch,
    Policy,
    entropy_bonus,
    sampled_kl,
)
from pgzoo_plugins.updaters.entropy_floor import floor_penalty


class ProximalPolicyOptimization(EpochUpdater):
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
        clip: float | Tensor,
        entropy: float | Tensor,
        min_entropy: float | Tensor | None,
        target_kl: float | Tensor | None,
    ) -> None:
        super().__init__(policy, baseline, advantage, epochs, batch_size, standardize)
        self.optimizer = make_optimizer({policy: lr, baseline: baseline.lr})
        self.clip, self.entropy_weight, self.target_kl = clip, entropy, target_kl
        self.min_entropy = min_entropy

    def forward(self, batch: Minibatch) -> dict[str, Tensor]:
        advantage = batch.notes["advantage"]
        distribution = self.policy.distribution(self.policy(batch.observation))
        log_ratio = distribution.log_prob(batch.action) - batch.notes["log_prob"]
        ratio = log_ratio.exp()
        clipped = ratio.clamp_min(1 - self.clip).clamp_max(1 + self.clip)
        scalars = {"policy_loss": -torch.minimum(ratio * advantage, clipped * advantage).mean()}
        if self.target_kl is not None:
            scalars["stop"] = sampled_kl(log_ratio) > self.target_kl

        loss = scalars["policy_loss"] - entropy_bonus(batch, distribution, self.entropy_weight)
        if self.min_entropy is not None:
            loss = loss + floor_penalty(batch, distribution, self.min_entropy)
        if self.has_critic:
            scalars["value_loss"] = self.value_loss(batch)
            loss = loss + scalars["value_loss"]
        self.optimizer.minimize(loss)
        return scalars
