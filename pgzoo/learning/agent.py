"""A policy with its scaling: raw observation in, the environment's action out."""

from collections.abc import Callable, Container
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from pgzoo.base.errors import Refused, blame
from pgzoo.base.tensors import default_device
from pgzoo.base.torch_private import inference_mode
from pgzoo.learning.decoder import ActionDecoder
from pgzoo.learning.encoder import ObservationEncoder
from pgzoo.learning.privacy import Privacy
from pgzoo.parts.distribution import Distribution
from pgzoo.parts.given import rows_of
from pgzoo.parts.kinds import Explorer, Policy, Trunk
from pgzoo.parts.leaves import Array, Leaf
from pgzoo.parts.spaces import Spaces


def greedy(distribution: Distribution, step: Tensor) -> Tensor:
    return distribution.mode()


def sampled(distribution: Distribution, step: Tensor) -> Tensor:
    return distribution.sample()


class Agent(nn.Module):
    _memory: Tensor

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
        self.privacy = Privacy(spaces) if spaces.private else None
        if self.privacy:
            self.privacy.blind(policy)
        self.judge: Callable[[Tensor, Tensor], Tensor] | None = None
        """Of a loaded agent: raw rows and the memory before them → values."""
        self.reset()

    def act(self, observation: Any, *, sample: bool = False, action_mask: Any = None) -> Any:
        """The action for an observation, in the environment's own action space.

        Arrays with one more axis in front are a batch, and give a batch. Pass `action_mask` if
        the environment gives one, unless it is part of the observation.
        """
        rows, batched = self._rows(observation, action_mask, self.spaces.private_leaves)
        with inference_mode(True):
            step = torch.ones(len(rows), dtype=torch.int64, device=self.device)
            sent = self.forward(rows, step, sampled if sample else greedy, self._memory)[2]
        return self.spaces.actions.unpack(sent.cpu().numpy(), batched)

    def probabilities(self, observation: Any, *, action_mask: Any = None) -> Array:
        """Of each choice of a discrete action, in order. The memory stays as it is."""
        actions = self.spaces.actions
        if not actions.discrete or actions.size > 1:
            raise Refused(f"Only a single discrete action has probabilities, not {actions.space}.")
        rows, batched = self._rows(observation, action_mask, self.spaces.private_leaves)
        found: list[Tensor] = []

        def ask(distribution: Distribution, step: Tensor) -> Tensor:
            mode = distribution.mode()
            found.extend(distribution.log_prob(0 * mode + each) for each in range(*actions.counts))
            return mode

        with inference_mode(True), blame(Refused, "This policy gives no probabilities"):
            self.forward(rows, rows.new_ones(len(rows)), ask, self._memory.clone())
        chances = torch.stack(found, -1).exp().numpy(force=True)
        return chances if batched else chances[0]

    def value(self, observation: Any, *, action_mask: Any = None) -> Any:
        """The discounted return that the critic expects, in the environment's units."""
        if self.judge is None:
            raise Refused("Only an agent from pgzoo.load has values.")
        rows, batched = self._rows(observation, action_mask, ())
        with torch.no_grad():
            values = self.judge(rows, self._memory.clone()).numpy(force=True)
        return values if batched else float(values[0])

    def _rows(self, observation: Any, mask: Any, skipped: Container[Leaf]) -> tuple[Tensor, bool]:
        rows, batched = rows_of(self.spaces, observation, mask, skipped)
        if len(self._memory) != len(rows):
            self._memory = self.blank_memory(len(rows))
        return torch.as_tensor(rows, device=self.device), batched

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
        features = self.shown(features)
        return features if self.trunk is None else self.trunk.forward(features)

    def shown(self, encoded: Tensor) -> Tensor:
        return encoded.index_select(-1, self.privacy.visible) if self.privacy else encoded

    def padded(self, features: Tensor) -> Tensor:
        """As the policy takes them, with 0 in place of any private ones."""
        return pad(features, (0, self.privacy.size)) if self.privacy else features

    def decide(
        self, features: Tensor, step: Tensor, explorer: Explorer, memory: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        if self.memory_size and self.trunk is not None:
            before = memory * (step != 0).unsqueeze(-1)
            features, after = self.trunk.recall(features, before)
            memory.copy_(after)
        policy = self.policy
        output = policy.forward(self.padded(features))
        action = explorer(policy.distribution(output), step)
        if self.memory_size:
            output = torch.cat((output, before), -1)
        return output, action, self.decoder.forward(action)
