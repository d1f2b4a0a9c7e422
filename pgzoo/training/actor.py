"""Chooses the actions for a batch of environments, from tensors into tensors that never move."""

from collections.abc import Callable
from functools import cached_property, partial

import torch
from torch import Tensor

from pgzoo.base.torch_private import inference_mode
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.steps import repeated
from pgzoo.envs.tensor_rows import dtype_of, values_in
from pgzoo.learning.agent import Agent
from pgzoo.learning.decoder import ActionDecoder
from pgzoo.learning.synthetic_batches import blank_rollout
from pgzoo.parts.kinds import Explorer
from pgzoo.parts.spaces import Spaces


class RandomActor:
    """`act` reads `row` and `step`, and writes `results`. All lie on the environments' device."""

    def __init__(
        self, spaces: Spaces, count: int, machine: Machine | None, device: str = "cpu"
    ) -> None:
        self.spaces, self.machine, self.device = spaces, machine, device
        observations, actions = spaces.observations, spaces.actions
        zeros = partial(torch.zeros, device=device)
        self.row = zeros(count, observations.width, dtype=dtype_of(observations.dtype))
        self.step = zeros(count, dtype=torch.int64)
        dtype = torch.int64 if actions.discrete else torch.float32
        self.results = {
            "action": zeros(count, actions.size, dtype=dtype),
            "sent": zeros(count, *actions.shape, dtype=dtype_of(actions.dtype)),
            "fault": zeros((), dtype=torch.bool),
        }
        self._decoder = ActionDecoder(actions).to(device)
        self.act: Callable[[], object] = self.choose_uniformly

    @cached_property
    def act_uniformly(self) -> Callable[[], object]:
        """Draws evenly from all legal actions, whatever the policy."""
        return repeated(self.choose_uniformly, self.machine)

    def choose_uniformly(self) -> None:
        layout, actions, count = self.spaces.observations, self.spaces.actions, len(self.row)
        pieces = []
        if actions.counts:
            scores = 1 + torch.rand(count, sum(actions.counts), device=self.device)
            if layout.mask is not None:
                scores = scores * (values_in(self.row, layout)[:, layout.mask.columns] != 0)
            pieces += [
                each.argmax(-1, True) for each in scores.split_with_sizes(actions.counts, -1)
            ]
        if actions.bounded:
            pieces.append(2 * torch.rand(count, len(actions.bounded), device=self.device) - 1)
        action = self.results["action"].copy_(torch.cat(pieces, -1))
        self.results["sent"].copy_(self._decoder.forward(action))


class Actor(RandomActor):
    """Follows an agent. Its `act` runs the parts' own code, until a record takes its place."""

    def __init__(
        self,
        agent: Agent,
        explorer: Explorer,
        count: int,
        machine: Machine | None,
        device: str = "cpu",
    ) -> None:
        super().__init__(agent.spaces, count, machine, device)
        self.agent, self.explorer, self.memory = agent, explorer, agent.blank_memory(count)
        self.results["output"] = blank_rollout(agent, (count,)).policy_output.to(device)
        self.act = self.act_eagerly

    @property
    def root(self) -> object:
        """What all the state of acting hangs from."""
        return self.agent, self.explorer, self.memory

    def decide(self, row: Tensor, step: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            output, action, sent = self.agent.forward(row, step, self.explorer, self.memory)
        results = {"output": output, "action": action, "sent": sent}
        return results | ({"fault": not_finite(action)} if action.is_floating_point() else {})

    def act_eagerly(self) -> None:
        device = self.agent.device
        with inference_mode(True):
            for name, result in self.decide(self.row.to(device), self.step.to(device)).items():
                self.results[name].copy_(result)


def not_finite(*tensors: Tensor) -> Tensor:
    """0 times a finite number is 0, and times any other is NaN."""
    sums = [(each * 0).sum() for each in tensors if each.is_floating_point()]
    return sum(sums[1:], sums[0]) != 0
