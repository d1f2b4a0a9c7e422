from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np
import torch

from pgzoo import ActionLayout, Collector, Feed, ObservationLayout, Transitions, require_memory


class Replay(Feed):
    """A ring of raw transitions. They are scaled when sampled, so none has stale statistics."""

    def __init__(
        self,
        observations: ObservationLayout,
        actions: ActionLayout,
        steps: int,
        batch_size: int,
        buffer_size: int,
        warmup_steps: int,
        updates_per_step: float,
    ) -> None:
        self.shape = (batch_size,)
        self.steps_per_update = 1 / updates_per_step
        self.warmup_steps, self.updates_per_step = warmup_steps, updates_per_step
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
        capacity = min(buffer_size, steps)
        require_memory(capacity * record.itemsize, "The replay buffer", "--buffer-size")
        self.records = np.zeros(capacity, record)
        self.stored = 0
        self.updates_due = 0.0
        self._columns = {field.name: self.records[field.name] for field in fields(Transitions)}
        self._picks = torch.zeros(batch_size, dtype=torch.long)
        sample = np.zeros(batch_size, record)
        self._gather = partial(
            self.records.view(np.uint8).reshape(capacity, -1).take,
            self._picks.numpy(),
            axis=0,
            out=sample.view(np.uint8).reshape(batch_size, -1),
            mode="clip",
        )
        self._batch = Transitions(*(torch.from_numpy(sample[name]) for name in self._columns))

    def batches(self, collector: Collector) -> Iterator[Transitions]:
        warming_up = self.stored < self.warmup_steps
        count = self.store(collector.segment(1, uniform=warming_up))
        if not warming_up:
            self.updates_due += count * self.updates_per_step
        while self.updates_due > 1 - 1e-9:
            self.updates_due -= 1
            yield self.sample()

    def store(self, step: Transitions) -> int:
        """Add one step of each environment, `[1, B, …]`, over the oldest records."""
        arrays = step.arrays
        capacity, count = len(self.records), len(arrays[0][0])
        start = self.stored % capacity
        wraps = start + count > capacity
        slots = (start + np.arange(count)) % capacity if wraps else slice(start, start + count)
        for column, values in zip(self._columns.values(), arrays, strict=False):
            column[slots] = values
        self.stored += count
        return count

    def sample(self) -> Transitions:
        """The next call overwrites the result."""
        self._picks.random_(min(self.stored, len(self.records)))
        self._gather()
        return self._batch

    def state_dict(self) -> dict[str, Any]:
        kept = self.records[: self.stored]
        return {"records": kept, "stored": self.stored, "updates_due": self.updates_due}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.records[: len(state["records"])] = state["records"]
        self.stored, self.updates_due = state["stored"], state["updates_due"]
