from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pgzoo import Plan, Replayed
from pgzoo_plugins.feeds.replay import Replay
from pgzoo_plugins.feeds.sum_tree import SumTree

_LEAST_ERROR = 1e-4  # so that every transition can still be drawn


class PrioritisedReplay(Replay):
    """P(i) ∝ |δ_i|^α, and w_i ∝ P(i)^−β. A new transition gets the largest priority so far."""

    def __init__(
        self,
        plan: Plan,
        batch_size: int,
        warmup_steps: int,
        updates_per_step: float,
        priority_exponent: float,
        priority_correction: float,
    ) -> None:
        super().__init__(plan, batch_size, warmup_steps, updates_per_step)
        self.alpha, self.beta = priority_exponent, priority_correction
        self.tree = SumTree(self.ring.capacity)
        self.largest, self.ranked = 1.0, 0
        self.picks = np.zeros(batch_size, np.int64)

    def cycle(self, envs: int) -> int:
        return 0

    def sample(self, progress: float) -> Replayed:
        ring, size = self.ring, len(self.picks)
        self.tree.set(np.arange(self.ranked, ring.stored) % ring.capacity, self.largest)
        self.ranked = ring.stored
        # One draw from each of `size` equal shares of the total.
        picks = self.picks
        picks[:] = self.tree.find((np.arange(size) + torch.rand(size).numpy()) / size)
        batch, priorities = ring.read(picks), self.tree.leaves[picks]
        if beta := self.correction(progress):
            batch.weight.copy_(torch.from_numpy((priorities.min() / priorities) ** beta))
        return batch

    def correction(self, progress: float) -> float:
        return self.beta + (1 - self.beta) * progress

    def priorities(self, errors: NDArray[np.float64]) -> NDArray[np.float64]:
        return (errors + _LEAST_ERROR) ** self.alpha

    def review(self, results: Mapping[str, Tensor]) -> None:
        errors = np.abs(results["td_error"].numpy(force=True)).astype(float)
        priorities = self.priorities(errors)
        self.tree.set(self.picks, priorities)
        self.largest = max(self.largest, float(priorities.max()))

    def state_dict(self) -> dict[str, Any]:
        own = {"largest": self.largest, "ranked": self.ranked}
        return super().state_dict() | own | {"priorities": self.tree.leaves[: len(self.ring)]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.largest, self.ranked = state["largest"], state["ranked"]
        self.tree.set(np.arange(len(state["priorities"])), state["priorities"])
