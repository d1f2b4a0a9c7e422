from functools import cached_property

import torch
from torch import Tensor

from pgzoo_plugins.policies.choices import ChoicePolicy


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
        """The best of the logits plus Gumbel noise, which is kept finite."""
        uniform = torch.rand_like(self.logits).clamp_(min=1e-30)
        return (self.logits - (-uniform.log()).log()).argmax(-1)

    def log_prob(self, action: Tensor) -> Tensor:
        return self.log_probs.gather(-1, action.unsqueeze(-1)).sum((-2, -1))

    def entropy(self) -> Tensor:
        return -(self.log_probs.exp() * self.log_probs).sum((-2, -1))

    def kl(self, other: Categorical) -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - other.log_probs)).sum((-2, -1))


class CategoricalPolicy(ChoicePolicy):
    """π(a|s) = softmax(f(s))[a], over the legal actions."""

    def distribution(self, output: Tensor) -> Categorical:
        return Categorical(self.by_element(output))
