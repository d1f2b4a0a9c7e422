from typing import Any

import torch
from torch import Tensor, nn

from pgzoo import Advantage, Baseline, EpochUpdater, MakeOptimizer, Minibatch, Policy
from pgzoo_ppg.network import Readable


class Phasic(EpochUpdater):
    """PPO's update, but at every n-th: descend (V_policy − target)² + β KL(π_behaviour ‖ π)."""

    def __init__(
        self,
        policy: Policy,
        baseline: Baseline,
        advantage: Advantage,
        make_optimizer: MakeOptimizer,
        lr: float,
        epochs: int,
        batch_size: int,
        clip: float | Tensor,
        aux_every: int,
        clone_weight: float,
    ) -> None:
        super().__init__(policy, baseline, advantage, epochs, batch_size)
        self.period, self.clip, self.clone_weight = aux_every, clip, clone_weight
        self.body = next(each for each in policy.modules() if isinstance(each, Readable))
        self.head = nn.Linear(self.body.last.in_features, 1)
        # Each phase has moments of its own, over the same weights.
        self.policy_phase = make_optimizer({policy: lr, baseline: baseline.lr})
        self.auxiliary_phase = make_optimizer({policy: lr, self.head: lr})

    def forward(self, batch: Minibatch) -> dict[str, Tensor]:
        distribution = self.policy.distribution(self.policy(batch.observation))
        if self.phase == self.period - 1:
            behaviour: Any = batch.behaviour
            value = self.head(self.body.layers(batch.observation)).squeeze(-1)
            loss = (value - batch.notes["target"]).square().mean()
            self.auxiliary_phase.minimize(
                loss + self.clone_weight * behaviour.kl(distribution).mean()
            )
            return {"auxiliary_loss": loss}
        advantage = batch.notes["advantage"]
        ratio = (distribution.log_prob(batch.action) - batch.notes["log_prob"]).exp()
        clipped = ratio.clamp_min(1 - self.clip).clamp_max(1 + self.clip)
        policy_loss = -torch.minimum(ratio * advantage, clipped * advantage).mean()
        value_loss = self.value_loss(batch)
        self.policy_phase.minimize(policy_loss + value_loss)
        return {"policy_loss": policy_loss, "value_loss": value_loss}
