import torch
from torch import Tensor

from pgzoo import Baseline, Rollout

STEPS = 16_384  # later steps of an episode share the last entry


class MeanBaseline(Baseline):
    """b_t = a running average of the returns that earlier batches had at step t of an episode.

    A batch enters the average only after it has been used. An episode's own return in its
    baseline would bias the gradient.
    """

    total: Tensor
    weight: Tensor

    def __init__(self, baseline_decay: float) -> None:
        super().__init__()
        self.decay = baseline_decay
        self.register_buffer("total", torch.zeros(STEPS))
        self.register_buffer("weight", torch.zeros(STEPS))

    def forward(self, rollout: Rollout) -> Tensor:
        step = rollout.step.clamp(max=STEPS - 1)
        return self.total[step] / self.weight[step].clamp(min=1e-6)

    def fit(self, rollout: Rollout, value: Tensor, target: Tensor) -> None:
        step = rollout.step.clamp(max=STEPS - 1).flatten()
        self.total.mul_(self.decay).index_add_(0, step, (target * rollout.real).flatten())
        self.weight.mul_(self.decay).index_add_(0, step, rollout.real.flatten())
