from torch import Tensor

from pgzoo import Baseline, Network, Rollout, TargetSync


class ValueBaseline(Baseline):
    """b_t = V(s_t), regressed on the estimator's targets."""

    def __init__(self, network: Network, target_sync: TargetSync, critic_lr: float) -> None:
        super().__init__()
        self.lr = critic_lr
        self.critic = network(1)
        self.target_critic = target_sync.follow(self.critic)

    def forward(self, rollout: Rollout) -> Tensor:
        value: Tensor = self.critic(rollout.observation).squeeze(-1)
        return value

    def bootstrap(self, rollout: Rollout, value: Tensor) -> tuple[Tensor, Tensor]:
        target_critic = self.target_critic
        if target_critic is not self.critic:
            value = target_critic(rollout.observation).squeeze(-1)
        return value, target_critic(rollout.next_observation).squeeze(-1)

    def fit(self, rollout: Rollout, value: Tensor, target: Tensor) -> Tensor:
        return rollout.mean((value - target).square())
