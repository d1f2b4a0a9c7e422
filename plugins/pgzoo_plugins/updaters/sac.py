import math
from typing import Any

import torch
from torch import Tensor, nn

from pgzoo import (
    ActionLayout,
    Critic,
    Estimates,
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
        critic: Critic,
        actions: ActionLayout,
        target_sync: TargetSync,
        make_optimizer: MakeOptimizer,
        lr: float,
        critic_lr: float,
        critics: int,
        policy_delay: int,
        alpha: float,
        alpha_lr: float,
        target_entropy: float | Tensor,
    ) -> None:
        super().__init__()
        self.policy, self.target_entropy, self.size = policy, target_entropy, actions.size
        self.period = policy_delay
        self.critics = critic(network, actions.size, critics)
        self.target_critics = target_sync.follow(self.critics)
        self.log_alpha = nn.ParameterList([torch.tensor(math.log(alpha))])
        self.policy_optimizer = make_optimizer({policy: lr, self.log_alpha: alpha_lr})
        self.critic_optimizer = make_optimizer({self.critics: critic_lr})

    def forward(self, batch: Replayed) -> dict[str, Tensor]:
        alpha = self.log_alpha[0].exp()
        with torch.no_grad(), evaluating(self):
            action, log_prob = self._sample(batch.next_observation)
        now, later = self.estimates(batch, action)
        with torch.no_grad():
            target = batch.target(self.critics.future(later) - alpha * log_prob)
        results = self.critics.regression(now, target, batch.weight)
        self.critic_optimizer.minimize(results["value_loss"])
        if self.phase == 0:
            policy_loss, entropy = self._policy_loss(batch)
            alpha_loss = alpha * (entropy.detach() - self.size * self.target_entropy)
            self.policy_optimizer.minimize(policy_loss + alpha_loss)
        return results

    def estimates(self, batch: Replayed, next_action: Tensor) -> tuple[Estimates, Estimates]:
        """Q(s, a), which carries a gradient, and Q′(s′, a′)."""
        with torch.no_grad(), evaluating(self):
            later = self.target_critics.forward(batch.next_observation, next_action)
        return self.critics.forward(batch.observation, batch.action), later

    def value(self, observation: Tensor) -> Tensor:
        action = self.policy.distribution(self.policy(observation)).mode()
        return self.critics.worth(self.critics(observation, action))

    def diagnose(self, batch: Replayed) -> dict[str, Tensor]:
        policy_loss, entropy = self._policy_loss(batch)
        return {"policy_loss": policy_loss, "entropy": entropy, "alpha": self.log_alpha[0].exp()}

    def _policy_loss(self, batch: Replayed) -> tuple[Tensor, Tensor]:
        action, log_prob = self._sample(batch.observation)
        with evaluating(self.critics):
            q = self.critics.worth(self.critics.forward(batch.observation, action))
        entropy = -log_prob.mean()
        return -q.mean() - self.log_alpha[0].detach().exp() * entropy, entropy

    def _sample(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        distribution: Any = self.policy.distribution(self.policy(observation))
        return rsample_with_log_prob(distribution)
