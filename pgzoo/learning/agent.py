"""A policy with its scaling: raw observation in, the environment's action out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pgzoo.envs.spaces import Array, Spaces
from pgzoo.errors import Refused, blame
from pgzoo.learning.scaling import ActionDecoder, ObservationEncoder
from pgzoo.parts import Distribution, Explorer, Policy
from pgzoo.torch_private import inference_mode

# Raw rows and episode steps → the policy's output, its action, and the environment's action.
Act = Callable[[Array, Array], Sequence[Array]]


def greedy(distribution: Distribution, step: Tensor) -> Tensor:
    return distribution.mode()


def sampled(distribution: Distribution, step: Tensor) -> Tensor:
    return distribution.sample()


class Agent(nn.Module):
    def __init__(self, spaces: Spaces, policy: Policy, scale_observations: bool) -> None:
        super().__init__()
        self.spaces = spaces
        self.encoder = ObservationEncoder(spaces.observations, scale_observations)
        self.policy = policy
        self.decoder = ActionDecoder(spaces.actions)

    def forward(
        self, row: Tensor, step: Tensor, explorer: Explorer = greedy
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For raw rows `[B, width]`: the policy's output, its action, and the environment's."""
        policy = self.policy
        output = policy.forward(self.encoder.forward(row))
        action = explorer(policy.distribution(output), step)
        return output, action, self.decoder.forward(action)

    def acting(self, explorer: Explorer) -> Act:
        def act(row: Array, step: Array) -> Sequence[Array]:
            with inference_mode(True):
                results = self.forward(torch.from_numpy(row), torch.from_numpy(step), explorer)
            return [tensor.numpy() for tensor in results]

        return act

    def act(self, observation: Any, *, sample: bool = False) -> Any:
        """The action for one observation, in the environment's own action space."""
        layout = self.spaces.observations
        row = np.empty(layout.width, layout.dtype)
        with blame(Refused, "Cannot act on this observation"):
            layout.pack(observation, row)
        if not np.isfinite(row).all():
            raise Refused("Cannot act on this observation: it holds NaN or infinity.")
        act = self.acting(sampled if sample else greedy)
        action = act(row[None], np.zeros(1))[2]
        return action[0] if self.spaces.actions.discrete else action[0, ...]
