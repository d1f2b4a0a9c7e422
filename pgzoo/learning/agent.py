"""A policy with its scaling: raw observation in, the environment's action out."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pgzoo.base.errors import Refused, blame
from pgzoo.base.tensors import default_device
from pgzoo.base.torch_private import inference_mode
from pgzoo.learning.decoder import ActionDecoder
from pgzoo.learning.encoder import ObservationEncoder
from pgzoo.parts.distribution import Distribution
from pgzoo.parts.kinds import Explorer, Policy, Trunk
from pgzoo.parts.spaces import Spaces


def greedy(distribution: Distribution, step: Tensor) -> Tensor:
    return distribution.mode()


def sampled(distribution: Distribution, step: Tensor) -> Tensor:
    return distribution.sample()


class Agent(nn.Module):
    def __init__(
        self, spaces: Spaces, trunk: Trunk | None, policy: Policy, encoder: ObservationEncoder
    ) -> None:
        super().__init__()
        self.spaces, self.device = spaces, "cpu"
        self.encoder = encoder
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
        if not (finite := np.isfinite(layout.values(row))).all():
            raise Refused(f"{problem}: {layout.name_of(int(finite.argmin()))} is NaN or infinity.")
        with inference_mode(True):
            rows = torch.as_tensor(row[None], device=self.device)
            step = torch.ones(1, dtype=torch.int64, device=self.device)
            sent = self.forward(rows, step, sampled if sample else greedy, self._memory)[2]
        return self.spaces.actions.unpack(sent.cpu().numpy())

    def reset(self) -> None:
        """Call this when an episode begins, so that a recurrent agent forgets the last one."""
        self._memory = self.blank_memory(1)

    def blank_memory(self, envs: int) -> Tensor:
        return torch.zeros(envs, self.memory_size, device=self.device)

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
