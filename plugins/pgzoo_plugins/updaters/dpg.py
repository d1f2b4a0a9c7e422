import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from pgzoo import ActionLayout, MakeOptimizer, Network, Policy, TargetSync, Transitions, Updater


class DeterministicPolicyGradient(Updater):
    """Regress Q(s, a) on r + γ (1 − terminated) Q′(s′, μ′(s′)), then ascend Q(s, μ(s))."""

    def __init__(
        self,
        policy: Policy,
        network: Network,
        actions: ActionLayout,
        target_sync: TargetSync,
        make_optimizer: MakeOptimizer,
        gamma: float,
        lr: float,
        critic_lr: float,
        critic_decay: float,
    ) -> None:
        super().__init__()
        self.gamma = gamma
        self.policy = policy
        self.critic = network(1, extra_inputs=actions.size, gain=0.01)
        self.target_policy = target_sync.follow(policy)
        self.target_critic = target_sync.follow(self.critic)
        self.policy_optimizer = make_optimizer({policy: lr})
        self.critic_optimizer = make_optimizer({self.critic: critic_lr}, critic_decay)

    def forward(self, batch: Transitions) -> dict[str, Tensor]:
        with torch.no_grad():
            next_action = _act(self.target_policy, batch.next_observation)
            next_q = _q(self.target_critic, batch.next_observation, next_action)
            target = batch.reward.add(next_q * ~batch.terminated, alpha=self.gamma)
        value_loss = mse_loss(_q(self.critic, batch.observation, batch.action), target)
        self.critic_optimizer.minimize(value_loss)

        action = _act(self.policy, batch.observation)
        policy_loss = -_q(self.critic, batch.observation, action).mean()
        self.policy_optimizer.minimize(policy_loss)
        return {"policy_loss": policy_loss, "value_loss": value_loss}


def _act(policy: Policy, observation: Tensor) -> Tensor:
    return policy.distribution(policy(observation)).mode()


def _q(critic: nn.Module, observation: Tensor, action: Tensor) -> Tensor:
    q: Tensor = critic(torch.cat((observation, action), -1))
    return q.squeeze(-1)
