import torch
from torch import Tensor

from pgzoo import ActionLayout, Network, ObservationLayout, Policy
from pgzoo_plugins.policies.categorical import Categorical, CategoricalPolicy
from pgzoo_plugins.policies.gaussian import GaussianPolicy
from pgzoo_plugins.policies.normal import Normal


class Mixed:
    """An action is a row of floats: the indices that were chosen, then the continuous elements."""

    def __init__(self, choices: Categorical, amounts: Normal) -> None:
        self.choices, self.amounts = choices, amounts

    def mode(self) -> Tensor:
        return torch.cat((self.choices.mode().float(), self.amounts.mode()), -1)

    def sample(self) -> Tensor:
        return torch.cat((self.choices.sample().float(), self.amounts.sample()), -1)

    def log_prob(self, action: Tensor) -> Tensor:
        edge = self.choices.logits.shape[-2]
        chosen, amounts = action[..., :edge].long(), action[..., edge:]
        return self.choices.log_prob(chosen) + self.amounts.log_prob(amounts)

    def entropy(self) -> Tensor:
        return self.choices.entropy() + self.amounts.entropy()

    def kl(self, other: Mixed) -> Tensor:
        return self.choices.kl(other.choices) + self.amounts.kl(other.amounts)


class MixedPolicy(Policy):
    """π(a|s) = π_categorical(discrete elements | s) · π_gaussian(continuous elements | s)"""

    def __init__(
        self,
        network: Network,
        observations: ObservationLayout,
        actions: ActionLayout,
        min_scale: float,
        max_scale: float,
        scale_by_state: bool,
    ) -> None:
        super().__init__()
        self.choices = CategoricalPolicy(network, observations, actions)
        self.amounts = GaussianPolicy(network, actions, min_scale, max_scale, scale_by_state)

    def forward(self, observation: Tensor) -> Tensor:
        return torch.cat((self.choices(observation), self.amounts(observation)), -1)

    def distribution(self, output: Tensor) -> Mixed:
        edge = self.choices.shape[0] * self.choices.shape[1]
        logits, rest = output[..., :edge], output[..., edge:]
        return Mixed(self.choices.distribution(logits), self.amounts.distribution(rest))
