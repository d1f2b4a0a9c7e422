"""A policy with its scaling: raw observation in, the environment's action out."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pgzoo.base.errors import Refused, blame
from pgzoo.base.tensors import default_device
from pgzoo.base.torch_private import inference_mode
from pgzoo.learning.scaling import ActionDecoder, ObservationEncoder
from pgzoo.parts.distribution import Distribution
from pgzoo.parts.kinds import Explorer, Policy, Trunk
from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces

# Raw rows and episode steps → the policy's output, its action, and the environment's action.
Act = Callable[[Array, Array], Sequence[Array]]


def greedy(distribution: Distribution, step: Tensor) -> Tensor:
    return distribution.mode()


def sampled(distribution: Distribution, step: Tensor) -> Tensor:
    return distribution.sample()


class Agent(nn.Module):
    def __init__(
        self, spaces: Spaces, trunk: Trunk | None, policy: Policy, scale_observations: bool
    ) -> None:
        super().__init__()
        self.spaces, self.device = spaces, "cpu"
        self.encoder = ObservationEncoder(spaces.observations, scale_observations)
        self.trunk = trunk
        self.policy = policy
        self.decoder = ActionDecoder(spaces.actions)
        self.memory_size, self.horizon = (trunk.memory_size, trunk.horizon) if trunk else (0, 1)
        self.reset()

    def act(self, observation: Any, *, sample: bool = False, action_mask: Any = None) -> Any:
        """The action for one observation, in the environment's own action space.

        Pass `action_mask` if the environment gives one, unless it is part of the observation.
        """
        layout, masks = self.spaces.observations, self.spaces.masks
        problem = "Cannot act on this observation"
        if masks is None and action_mask is not None:
            raise Refused("This agent was trained without action masks, so it takes none.")
        if masks is not None and action_mask is None and masks.source != "observation":
            raise Refused(f"{problem} alone. Pass {masks.name} as action_mask.")
        row = np.zeros(layout.width, layout.dtype)
        with blame(Refused, problem):
            layout.pack(masks.join(observation, action_mask) if masks else observation, row)
        if not np.isfinite(layout.values(row)).all():
            raise Refused(f"{problem}: it holds NaN or infinity.")
        act = self.acting(sampled if sample else greedy, self._memory)
        return self.spaces.actions.unpack(act(row[None], np.ones(1, np.int64))[2])

    def reset(self) -> None:
        """Call this when an episode begins, so that a recurrent agent forgets the last one."""
        self._memory = self.blank_memory(1)

    def blank_memory(self, envs: int) -> Tensor:
        return torch.zeros(envs, self.memory_size, device=self.device)

    def acting(self, explorer: Explorer, memory: Tensor) -> Act:
        def act(row: Array, step: Array) -> Sequence[Array]:
            with inference_mode(True):
                inputs = [torch.as_tensor(each, device=self.device) for each in (row, step)]
                results = self.forward(inputs[0], inputs[1], explorer, memory)
            return [tensor.cpu().numpy() for tensor in results]

        return act

    def forward(
        self, row: Tensor, step: Tensor, explorer: Explorer, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For raw rows `[B, width]`: the policy's output, its action, and the environment's.

        The memory moves on in place. What it was is appended to the output, for the rollout.
        """
        with default_device(self.device):
            return self.decide(self.embed(self.encoder.forward(row)), step, explorer, memory)

    def embed(self, features: Tensor) -> Tensor:
        return features if self.trunk is None else self.trunk.forward(features)

    def decide(
        self, features: Tensor, step: Tensor, explorer: Explorer, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        if self.memory_size and self.trunk is not None:
            before = memory * (step != 0).unsqueeze(-1)
            features, after = self.trunk.recall(features, before)
            memory.copy_(after)
        policy = self.policy
        output = policy.forward(features)
        action = explorer(policy.distribution(output), step)
        if self.memory_size:
            output = torch.cat((output, before), -1)
        return output, action, self.decoder.forward(action)
