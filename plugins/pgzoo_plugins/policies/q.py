from typing import cast

import torch
from torch import Tensor

from pgzoo import Policy
from pgzoo_plugins.policies.choices import IMPOSSIBLE, ChoicePolicy
from pgzoo_plugins.policies.deterministic import Point


class ActionValues(Point):
    """From values `[…, A, choices]`. An action is worth the sum of its elements' values."""

    def __init__(self, values: Tensor) -> None:
        super().__init__(values.argmax(-1))
        self.values = values

    def of(self, action: Tensor) -> Tensor:
        return self.values.gather(-1, action.unsqueeze(-1)).sum((-2, -1))

    def imitation_loss(self, action: Tensor) -> Tensor:
        """As if the values were logits, at a scale that leaves gaps of a fraction of a return."""
        return -(20 * self.values).log_softmax(-1).gather(-1, action.unsqueeze(-1)).sum((-2, -1))

    def any_legal(self) -> Tensor:
        return (torch.rand_like(self.values) + (self.values > IMPOSSIBLE / 2) * 2.0).argmax(-1)


class QPolicy(ChoicePolicy):
    """π(s) = argmax Q(s, ·), over the legal actions."""

    def distribution(self, output: Tensor) -> ActionValues:
        return ActionValues(self.by_element(output))


def values_at(policy: Policy, observation: Tensor) -> ActionValues:
    return cast(ActionValues, policy.distribution(policy(observation)))
