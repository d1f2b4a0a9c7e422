import torch
from torch import Tensor, nn

from pgzoo_plugins.policies.q import ActionValues


class EpsilonGreedy(nn.Module):
    """a = argmax Q(s, ·), or with probability ε any legal action. ε falls linearly from 1."""

    steps: Tensor

    def __init__(self, epsilon: float, epsilon_steps: int) -> None:
        super().__init__()
        self.final, self.slope = epsilon, (1 - epsilon) / epsilon_steps
        self.register_buffer("steps", torch.zeros((), dtype=torch.int64))

    def forward(self, distribution: ActionValues, step: Tensor) -> Tensor:
        epsilon = (1 - self.slope * self.steps.float()).clamp(min=self.final)
        self.steps.add_(len(step))
        at_random = torch.rand(len(step), 1) < epsilon
        return torch.where(at_random, distribution.any_legal(), distribution.mode())
