from abc import ABC

import torch
from torch import Tensor

from pgzoo import ActionLayout, Network, ObservationLayout, Policy

IMPOSSIBLE = -1e9  # finite, so that 0 · log 0 is 0 in an entropy


class ChoicePolicy(Policy, ABC):
    """Scores each choice of each discrete element. A choice that the mask forbids is IMPOSSIBLE."""

    padding: Tensor
    flag_of_choice: Tensor

    def __init__(
        self, network: Network, observations: ObservationLayout, actions: ActionLayout
    ) -> None:
        super().__init__()
        counts = torch.tensor(actions.counts)
        self.shape = (len(counts), max(actions.counts))
        self.body = network(self.shape[0] * self.shape[1], gain=0.01)
        self.mask_size = observations.mask_size
        # Elements with fewer choices than the largest are padded with impossible ones.
        absent = torch.arange(self.shape[1]) >= counts[:, None]
        self.ragged = bool(absent.any())
        self.register_buffer("padding", absent * IMPOSSIBLE, persistent=False)
        self.register_buffer("flag_of_choice", (~absent).flatten().cumsum(0) - 1, persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        scores: Tensor = self.body(observation)
        if not self.mask_size:
            return scores
        mask = observation[..., -self.mask_size :].index_select(-1, self.flag_of_choice)
        return scores.masked_fill(mask == 0, IMPOSSIBLE)

    def by_element(self, output: Tensor) -> Tensor:
        """`[…, elements, choices]`"""
        scores = output.view(*output.shape[:-1], *self.shape)
        return scores + self.padding if self.ragged else scores
