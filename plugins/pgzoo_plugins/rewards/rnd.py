import torch
from torch import Tensor, nn

from pgzoo import MakeOptimizer, ObservationLayout, Transitions
from pgzoo_plugins.networks.mlp import MLP

_WIDTH = 64
_LEAST_SPREAD = 0.01  # of the mean error, or rounding would pass for novelty
_SHORTEST_HORIZON = 0.01  # as 1 − γ


class RandomNetworkDistillation(nn.Module):
    """r + w (1 − γ) (e − mean e) / deviation e, where e = ‖f(s′) − f_random(s′)‖².

    f learns to imitate f_random on each batch, so e stays large only where the agent has seldom
    been. The bonus is centred, or it would pay for never ending an episode.
    """

    def __init__(
        self,
        observations: ObservationLayout,
        make_optimizer: MakeOptimizer,
        gamma: float,
        rnd_weight: float | Tensor,
        rnd_lr: float,
    ) -> None:
        super().__init__()
        widths = [observations.size, _WIDTH, _WIDTH, _WIDTH]
        self.random = MLP(widths, "relu", gain=1).requires_grad_(False)
        self.predictor = MLP(widths, "relu", gain=1)
        self.optimizer = make_optimizer({self.predictor: rnd_lr})
        self.weight, self.per_step = rnd_weight, max(1 - gamma, _SHORTEST_HORIZON)

    def forward(self, batch: Transitions) -> Tensor:
        seen = batch.next_observation
        error = (self.predictor(seen) - self.random(seen)).square().mean(-1)
        self.optimizer.minimize(error.mean())
        spread = error.std(correction=0) + _LEAST_SPREAD * error.mean() + 1e-12
        novelty = (error - error.mean()) / spread
        return torch.add(batch.reward, self.weight * novelty.detach(), alpha=self.per_step)
