from copy import deepcopy

import torch
from torch import Tensor

from pgzoo import (
    ActionLayout,
    Critic,
    MakeOptimizer,
    Network,
    Replayed,
    TargetSync,
    Updater,
    evaluating,
)
from pgzoo_plugins.policies.embedded import EmbeddedPolicy
from pgzoo_plugins.updaters.dpg import smoothed

# Beyond this, tanh passes too little gradient for the policy to come back by itself.
_SATURATED, _PULL = 3.0, 0.01


class TD7(Updater):
    """TD3 whose critics see (s, a, z_s, z_sa), where z_sa learns to predict the next z_s.

    The policy holds a frozen encoder, which follows the trained one as a target network would.
    Q′ is clipped to the range of the earlier targets, which stops it from running away.
    """

    seen: Tensor
    limits: Tensor

    def __init__(
        self,
        policy: EmbeddedPolicy,
        network: Network,
        critic: Critic,
        actions: ActionLayout,
        target_sync: TargetSync,
        make_optimizer: MakeOptimizer,
        lr: float,
        critic_lr: float,
        critics: int,
        policy_delay: int,
        target_noise: float | Tensor,
        target_noise_clip: float,
    ) -> None:
        super().__init__()
        self.period, self.noise, self.noise_clip = policy_delay, target_noise, target_noise_clip
        self.policy, self.sync = policy, target_sync
        self.encoder = deepcopy(policy.encoder).requires_grad_().train()
        self.critics = critic(network, actions.size + 2 * policy.size, critics)
        self.target_policy = target_sync.follow(policy)
        self.target_critics = target_sync.follow(self.critics)
        self.policy_optimizer = make_optimizer({policy: lr})
        self.critic_optimizer = make_optimizer({self.critics: critic_lr})
        self.encoder_optimizer = make_optimizer({self.encoder: lr})
        for name in ("seen", "limits"):
            self.register_buffer(name, torch.zeros(2))

    def forward(self, batch: Replayed) -> dict[str, Tensor]:
        with torch.no_grad(), evaluating(self):
            self._catch_up()
            target, following = self._target(batch), self.encoder.forward(batch.next_observation)
            state = self.policy.encoder.forward(batch.observation)
            pair = _pair(self.policy, state, batch.action)
        predicted = self.encoder.of_pair(self.encoder.forward(batch.observation), batch.action)
        encoder_loss = (predicted - following).square().mean()
        self.encoder_optimizer.minimize(encoder_loss)
        now = self.critics.forward(batch.observation, pair)
        results = self.critics.regression(now, target, batch.weight)
        self.critic_optimizer.minimize(results["value_loss"])
        if self.phase == 0:
            raw = self.policy.unsquashed(batch.observation, state)
            excess = (raw.abs() - _SATURATED).clamp(min=0).square().mean()
            worth = self._worth(batch.observation, state, raw.tanh()).mean()
            self.policy_optimizer.minimize(_PULL * excess - worth)
        return results | {"encoder_loss": encoder_loss}

    def value(self, observation: Tensor) -> Tensor:
        state = self.policy.encoder.forward(observation)
        return self._worth(observation, state, self.policy(observation))

    def _catch_up(self) -> None:
        frozen = (*self.policy.encoder.parameters(), *self.policy.encoder.buffers(), self.limits)
        live = (*self.encoder.parameters(), *self.encoder.buffers(), self.seen)
        move = Tensor.copy_ if self.target_policy is self.policy else self.sync.blend
        for follower, leader in zip(frozen, live, strict=True):
            move(follower, leader.detach())

    def _target(self, batch: Replayed) -> Tensor:
        policy, observation = self.target_policy, batch.next_observation
        state = policy.encoder.forward(observation)
        action = policy.unsquashed(observation, state).tanh()
        pair = _pair(policy, state, smoothed(action, self.noise, self.noise_clip))
        future = self.critics.future(self.target_critics.forward(observation, pair))
        target = batch.target(future.maximum(self.limits[0]).minimum(self.limits[1]))
        low, high = self.seen[0].minimum(target.min()), self.seen[1].maximum(target.max())
        self.seen.copy_(torch.stack((low, high)))
        return target

    def _worth(self, observation: Tensor, state: Tensor, action: Tensor) -> Tensor:
        """The mean over the critics."""
        pair = _pair(self.policy, state, action)
        with evaluating(self.critics):
            estimates = self.critics.forward(observation, pair)
        return torch.stack([self.critics.worth([each]) for each in estimates]).mean(0)


def _pair(policy: EmbeddedPolicy, state: Tensor, action: Tensor) -> Tensor:
    return torch.cat((action, state, policy.encoder.of_pair(state, action)), -1)
