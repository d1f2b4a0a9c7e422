import math
from typing import Any

import torch
from torch import Tensor, nn

from pgzoo import (
    ActionLayout,
    Critics,
    MakeOptimizer,
    Network,
    Policy,
    Replayed,
    TargetSync,
    Updater,
    evaluating,
    rsample_with_log_prob,
)


class SoftActorCritic(Updater):
    """Regress each Q(s, a) on r + γ (1 − terminated) (min Q′(s′, a′) − α log π(a′|s′)).

    Then ascend min Q(s, a) − α log π(a|s) through a ~ π, and move α towards a target entropy.
    """

    def __init__(
        self,
        policy: Policy,
        network: Network,
        actions: ActionLayout,
        target_sync: TargetSync,
        make_optimizer: MakeOptimizer,
        lr: float,
        critic_lr: float,
        critics: int,
        alpha: float,
        alpha_lr: float,
        target_entropy: float | Tensor,
    ) -> None:
        super().__init__()
        self.policy, self.target_entropy, self.size = policy, target_entropy, actions.size
        self.critics = Critics(network, actions.size, critics)
        self.target_critics = target_sync.follow(self.critics)
        self.log_alpha = nn.ParameterList([torch.tensor(math.log(alpha))])
        self.policy_optimizer = make_optimizer({policy: lr, self.log_alpha: alpha_lr})
        self.critic_optimizer = make_optimizer({self.critics: critic_lr})

    def forward(self, batch: Replayed) -> dict[str, Tensor]:
        alpha = self.log_alpha[0].exp()
        with torch.no_grad(), evaluating(self):
            action, log_prob = self._sample(batch.next_observation)
            q = self.target_critics.least(batch.next_observation, action)
            target = batch.target(q - alpha * log_prob)
        results = self.critics.regression(batch, target)
        self.critic_optimizer.minimize(results["value_loss"])

        action, log_prob = self._sample(batch.observation)
        entropy = -log_prob.mean()
        policy_loss = (
            -self.critics.least(batch.observation, action).mean() - alpha.detach() * entropy
        )
        alpha_loss = alpha * (entropy.detach() - self.size * self.target_entropy)
        self.policy_optimizer.minimize(policy_loss + alpha_loss)
        return results | {"policy_loss": policy_loss, "entropy": entropy, "alpha": alpha}

    def value(self, observation: Tensor) -> Tensor:
        action = self.policy.distribution(self.policy(observation)).mode()
        return self.critics.least(observation, action)

    def _sample(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        distribution: Any = self.policy.distribution(self.policy(observation))
        return rsample_with_log_prob(distribution)
