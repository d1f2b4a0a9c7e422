from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pgzoo import Plan, Replayed, Rollout, Transitions, require_memory


class Ring:
    """The latest raw transitions. They are scaled when sampled, so none has stale statistics."""

    def __init__(self, plan: Plan) -> None:
        observations, actions, options = plan.spaces.observations, plan.spaces.actions, plan.options
        self.gamma, self.n_step = options["gamma"], options["n_step"] or 1
        # One record for each transition: a sample is then a single gather.
        observation = (observations.dtype, (observations.width,))
        record = np.dtype(
            [
                ("action", np.int64 if actions.discrete else np.float32, (actions.size,)),
                ("reward", np.float32),
                ("observation", *observation),
                ("next_observation", *observation),
                ("terminated", bool),
                ("truncated", bool),
            ],
            align=True,
        )
        self.capacity = capacity = min(options["buffer_size"], options["steps"])
        require_memory(capacity * record.itemsize, "The replay buffer", "--buffer-size")
        self.records = np.zeros(capacity, record)
        self.stored = 0
        self._columns = {field.name: self.records[field.name] for field in fields(Transitions)}
        # How far on each record's next step lies, or 0 if it has none yet.
        self._onwards = np.zeros(capacity if self.n_step > 1 else 0, np.int32)
        self._newest = np.zeros(options["envs"], np.int64)  # of each environment, in `stored`

        size = options["batch_size"]
        self._sample = sample = np.zeros(size, record)
        self._gather = partial(
            self.records.view(np.uint8).reshape(capacity, -1).take,
            axis=0,
            out=sample.view(np.uint8).reshape(size, -1),
            mode="clip",
        )
        tensors = {name: torch.from_numpy(sample[name]) for name in self._columns}
        discount, weight = torch.full([size], self.gamma), torch.ones(size)
        self._batch = Replayed(**tensors, discount=discount, weight=weight)

    def __len__(self) -> int:
        return min(self.stored, self.capacity)

    def store(self, step: Rollout) -> int:
        """Add one step of each environment, `[1, B, …]`, over the oldest records."""
        arrays = step.arrays
        capacity, count = self.capacity, len(arrays[0][0])
        start = self.stored % capacity
        wraps = start + count > capacity
        slots = (start + np.arange(count)) % capacity if wraps else slice(start, start + count)
        for column, values in zip(self._columns.values(), arrays, strict=False):
            column[slots] = values
        if self.n_step > 1:
            self._onwards[slots] = 0
            self._link(step.step[0].numpy() > 0)
        self.stored += count
        return count

    def read(self, picks: NDArray[Any]) -> Replayed:
        """The transitions of up to n steps from these records on. The next call overwrites them."""
        self._gather(picks)
        if self.n_step > 1:
            self._extend(picks)
        return self._batch

    def state_dict(self) -> dict[str, Any]:
        kept = {"records": self.records[: self.stored], "onwards": self._onwards[: self.stored]}
        return {**kept, "stored": self.stored, "newest": self._newest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.records[: len(state["records"])] = state["records"]
        self._onwards[: len(state["onwards"])] = state["onwards"]
        self.stored, self._newest[:] = state["stored"], state["newest"]

    def _link(self, continuing: NDArray[Any]) -> None:
        count = len(continuing)
        before, now = self._newest[:count], self.stored + np.arange(count)
        linked = continuing & (before >= self.stored + count - self.capacity)
        self._onwards[before[linked] % self.capacity] = (now - before)[linked]
        self._newest[:count] = now

    def _extend(self, last: NDArray[Any]) -> None:
        sample, discount = self._sample, self._batch.discount.numpy()
        discount[:] = self.gamma
        for _ in range(self.n_step - 1):
            onwards = self._onwards[last]
            last, moved = (last + onwards) % self.capacity, onwards > 0
            sample["reward"] += discount * moved * self._columns["reward"][last]
            discount[moved] *= self.gamma
        for name in ("next_observation", "terminated", "truncated"):
            sample[name] = self._columns[name][last]
