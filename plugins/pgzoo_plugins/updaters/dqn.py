import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from pgzoo import MakeOptimizer, Policy, Replayed, TargetSync, Updater, evaluating
from pgzoo_plugins.policies.q import values_at


class DeepQLearning(Updater):
    """Regress Q(s, a) on r + γ (1 − terminated) Q′(s′, a*), under Huber's loss.

    a* is the best action by Q′ or, in double Q-learning (van Hasselt et al., 2016), by Q.
    """

    def __init__(
        self,
        policy: Policy,
        target_sync: TargetSync,
        make_optimizer: MakeOptimizer,
        lr: float,
        double: bool,
    ) -> None:
        super().__init__()
        self.policy, self.is_double = policy, double
        self.target_policy = target_sync.follow(policy)
        self.optimizer = make_optimizer({policy: lr})

    def forward(self, batch: Replayed) -> dict[str, Tensor]:
        with torch.no_grad(), evaluating(self):
            following = values_at(self.target_policy, batch.next_observation)
            chooser = following
            if self.is_double:
                chooser = values_at(self.policy, batch.next_observation)
            target = batch.target(following.of(chooser.mode()))
        q = values_at(self.policy, batch.observation).of(batch.action)
        loss = (batch.weight * huber_loss(q, target, reduction="none")).mean()
        self.optimizer.minimize(loss)
        return {"value_loss": loss, "td_error": q.detach() - target}

    def value(self, observation: Tensor) -> Tensor:
        values = values_at(self.policy, observation)
        return values.of(values.mode())
