"""Chooses the actions for a batch of environments, from tensors into tensors that never move."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.torch_private import inference_mode
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.steps import repeated
from pgzoo.learning.agent import Agent
from pgzoo.learning.decoder import ActionDecoder
from pgzoo.learning.synthetic_batches import blank_rollout
from pgzoo.parts.kinds import Explorer
from pgzoo.parts.spaces import Spaces


class RandomActor:
    """`act` reads `row` and `step`, and writes `results`. All are on the CPU."""

    def __init__(self, spaces: Spaces, count: int, machine: Machine | None) -> None:
        self.spaces, self.machine = spaces, machine
        observations, actions = spaces.observations, spaces.actions
        self.row = torch.from_numpy(np.zeros((count, observations.width), observations.dtype))
        self.step = torch.zeros(count, dtype=torch.int64)
        dtype = torch.int64 if actions.discrete else torch.float32
        self.results = {
            "action": torch.zeros(count, actions.size, dtype=dtype),
            "sent": torch.from_numpy(np.zeros((count, *actions.shape), actions.dtype)),
            "fault": torch.zeros((), dtype=torch.bool),
        }
        self._decoder = ActionDecoder(actions)
        self.act: Callable[[], object] = self._choose_uniformly

    @cached_property
    def act_uniformly(self) -> Callable[[], object]:
        """Draws evenly from all legal actions, whatever the policy."""
        return repeated(self._choose_uniformly, self.machine)

    def _choose_uniformly(self) -> None:
        layout, actions, count = self.spaces.observations, self.spaces.actions, len(self.row)
        pieces = []
        if actions.counts:
            scores = 1 + torch.rand(count, sum(actions.counts))
            if layout.mask is not None:
                scores = scores * (values_in(self.row, self.spaces)[:, layout.mask.columns] != 0)
            pieces += [
                each.argmax(-1, True) for each in scores.split_with_sizes(actions.counts, -1)
            ]
        if actions.bounded:
            pieces.append(2 * torch.rand(count, len(actions.bounded)) - 1)
        action = self.results["action"].copy_(torch.cat(pieces, -1))
        self.results["sent"].copy_(self._decoder.forward(action))


class Actor(RandomActor):
    """Follows an agent. Its `act` runs the parts' own code, until a record takes its place."""

    def __init__(
        self, agent: Agent, explorer: Explorer, count: int, machine: Machine | None
    ) -> None:
        super().__init__(agent.spaces, count, machine)
        self.agent, self.explorer, self.memory = agent, explorer, agent.blank_memory(count)
        self.results["output"] = blank_rollout(agent, (count,)).policy_output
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


def values_in(rows: Tensor, spaces: Spaces) -> Tensor:
    """Like `ObservationLayout.values`, of a tensor."""
    layout = spaces.observations
    rest = rows[..., layout.values_start :]
    dtype = torch.float64 if layout.wide else torch.float32
    return rest.view(dtype) if layout.images and rest.numel() else rest


def not_finite(*tensors: Tensor) -> Tensor:
    """0 times a finite number is 0, and times any other is NaN."""
    sums = [(each * 0).sum() for each in tensors if each.is_floating_point()]
    return sum(sums[1:], sums[0]) != 0
