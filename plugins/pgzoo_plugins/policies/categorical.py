from functools import cached_property

import torch
from torch import Tensor

from pgzoo import ActionLayout, Network, Policy

_IMPOSSIBLE = -1e9  # finite, so that 0 · log 0 is 0 in the entropy


class Categorical:
    """Independent choices for the A elements of an action, from logits `[…, A, choices]`."""

    def __init__(self, logits: Tensor) -> None:
        self.logits = logits

    @cached_property
    def log_probs(self) -> Tensor:
        return self.logits.log_softmax(-1)

    def mode(self) -> Tensor:
        return self.logits.argmax(-1)

    def sample(self) -> Tensor:
        """Race exponential clocks, one for each choice, that tick at the choices' probabilities."""
        return (torch.rand_like(self.logits).log_() / self.logits.softmax(-1)).argmax(-1)

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_probs.gather(-1, action.unsqueeze(-1)).sum((-2, -1))

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum((-2, -1))


class CategoricalPolicy(Policy):
    """π(a|s) = softmax(f(s))[a]"""

    padding: Tensor

    def __init__(self, network: Network, actions: ActionLayout) -> None:
        super().__init__()
        counts = torch.tensor(actions.counts)
        self.shape = (actions.size, max(actions.counts))
        self.body = network(self.shape[0] * self.shape[1], gain=0.01)
        # Elements with fewer choices than the largest are padded with impossible ones.
        absent = torch.arange(self.shape[1]) >= counts[:, None]
        self.ragged = bool(absent.any())
        self.register_buffer("padding", absent * _IMPOSSIBLE, persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        logits: Tensor = self.body(observation)
        return logits

    def distribution(self, output: Tensor) -> Categorical:
        logits = output.view(*output.shape[:-1], *self.shape)
        return Categorical(logits + self.padding if self.ragged else logits)
