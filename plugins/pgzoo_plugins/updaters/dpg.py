import torch
from torch import Tensor

from pgzoo import (
    ActionLayout,
    Critic,
    MakeOptimizer,
    Network,
    Policy,
    Replayed,
    TargetSync,
    Updater,
    evaluating,
)


class DeterministicPolicyGradient(Updater):
    """Regress Q(s, a) on r + γ (1 − terminated) Q′(s′, μ′(s′)), then ascend Q(s, μ(s)).

    TD3 takes the least of two critics for Q′, adds noise to μ′, and moves the policy less often.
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
        critic_decay: float,
        critics: int,
        policy_delay: int,
        target_noise: float | Tensor,
        target_noise_clip: float,
    ) -> None:
        super().__init__()
        self.period, self.noise, self.noise_clip = policy_delay, target_noise, target_noise_clip
        self.policy = policy
        self.critics = critic(network, actions.size, critics)
        self.target_policy = target_sync.follow(policy)
        self.target_critics = target_sync.follow(self.critics)
        self.policy_optimizer = make_optimizer({policy: lr})
        self.critic_optimizer = make_optimizer({self.critics: critic_lr}, critic_decay)

    def forward(self, batch: Replayed) -> dict[str, Tensor]:
        with torch.no_grad(), evaluating(self):
            action = _act(self.target_policy, batch.next_observation)
            if isinstance(self.noise, Tensor) or self.noise:
                action = smoothed(action, self.noise, self.noise_clip)
            later = self.target_critics.forward(batch.next_observation, action)
            target = batch.target(self.critics.future(later))
        now = self.critics.forward(batch.observation, batch.action)
        results = self.critics.regression(now, target, batch.weight)
        self.critic_optimizer.minimize(results["value_loss"])
        if self.phase == 0:
            self.policy_optimizer.minimize(self._policy_loss(batch))
        return results

    def value(self, observation: Tensor) -> Tensor:
        return self.critics.worth(self.critics(observation, _act(self.policy, observation)))

    def diagnose(self, batch: Replayed) -> dict[str, Tensor]:
        return {"policy_loss": self._policy_loss(batch)}

    def _policy_loss(self, batch: Replayed) -> Tensor:
        action = _act(self.policy, batch.observation)
        with evaluating(self.critics):
            return -self.critics.worth(self.critics.forward(batch.observation, action, 1)).mean()


def smoothed(action: Tensor, deviation: float | Tensor, clip: float) -> Tensor:
    """Noise on a target's action keeps the policy from climbing a narrow spike of the critic."""
    noise = deviation * torch.randn_like(action)
    return (action + noise.clamp_(-clip, clip)).clamp_(-1, 1)


def _act(policy: Policy, observation: Tensor) -> Tensor:
    return policy.distribution(policy(observation)).mode()
