from torch import Tensor

from pgzoo import Advantage, MakeOptimizer, Minibatch, MinibatchUpdater, Policy, Rollout
from pgzoo_plugins.policies.q import values_at


class ParallelQLearning(MinibatchUpdater):
    """Regress Q(s, a) on the estimator's target for V = max Q, in epochs on fresh rollouts.

    With `gae` that is Peng's Q(λ): G = r + γ ((1 − λ) max Q(s′, ·) + λ G′).
    """

    def __init__(
        self,
        policy: Policy,
        advantage: Advantage,
        make_optimizer: MakeOptimizer,
        lr: float,
        epochs: int,
        batch_size: int,
    ) -> None:
        super().__init__()
        self.policy, self.advantage = policy, advantage
        self.epochs, self.batch_size = epochs, batch_size
        self.optimizer = make_optimizer({policy: lr})

    def begin(self, rollout: Rollout) -> dict[str, Tensor]:
        values = self.value(rollout.observation), self.value(rollout.next_observation)
        return {"target": self.advantage(rollout, *values)[1]}

    def forward(self, batch: Minibatch) -> dict[str, Tensor]:
        q = values_at(self.policy, batch.observation).of(batch.action)
        loss = (q - batch.notes["target"]).square().mean()
        self.optimizer.minimize(loss)
        return {"value_loss": loss}

    def value(self, observation: Tensor) -> Tensor:
        values = values_at(self.policy, observation)
        return values.of(values.mode())
