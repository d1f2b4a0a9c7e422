from dataclasses import fields
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pgzoo import Plan, Replayed, Rollout, Transitions, quick_view, require_memory, take_rows

_OBSERVATIONS = ("observation", "next_observation")


class Ring:
    """The latest raw transitions. They are scaled when sampled, so none has stale statistics.

    Observations, which are the bulk, lie on the run's device. The rest is one record a transition.
    """

    def __init__(self, plan: Plan) -> None:
        layout, actions, options = plan.spaces.observations, plan.spaces.actions, plan.options
        self.gamma, self.n_step, self._options = options["gamma"], options["n_step"] or 1, options
        self._row = torch.from_numpy(np.zeros(layout.width, layout.dtype))
        action = ("action", np.int64 if actions.discrete else np.float32, (actions.size,))
        flags = [("terminated", bool), ("truncated", bool)]
        record = np.dtype([action, ("reward", np.float32), *flags], align=True)
        self.capacity = capacity = min(options["buffer_size"], options["steps"])
        self.bytes_each = record.itemsize + 2 * self._row.nbytes
        size = capacity * self.bytes_each
        require_memory(size, "The replay buffer", "--buffer-size", options["device"])
        self.records = np.zeros(capacity, record)
        self.stored = 0
        # How far on each record's next step lies, or 0 if it has none yet.
        self._onwards = np.zeros(capacity if self.n_step > 1 else 0, np.int32)
        self._newest = np.zeros(options["envs"], np.int64)  # of each environment, in `stored`
        self._sample = np.zeros(options["batch_size"], record)

    def __len__(self) -> int:
        return min(self.stored, self.capacity)

    @cached_property
    def columns(self) -> dict[str, Any]:
        """In the order of `Transitions`. Made at first use, when the device has been chosen."""
        rows = {name: quick_view(self._rows(self.capacity)) for name in _OBSERVATIONS}
        names = [field.name for field in fields(Transitions)]
        return {name: rows[name] if name in rows else self.records[name] for name in names}

    def store(self, step: Rollout) -> int:
        """Add one step of each environment, `[1, B, …]`, over the oldest records."""
        arrays = step.arrays
        capacity, count = self.capacity, len(arrays[0][0])
        start = self.stored % capacity
        wraps = start + count > capacity
        slots = (start + np.arange(count)) % capacity if wraps else slice(start, start + count)
        for column, values in zip(self.columns.values(), arrays, strict=False):
            column[slots] = values if type(column) is np.ndarray else _like(column, values[0])
        if self.n_step > 1:
            self._onwards[slots] = 0
            self._link(step.step[0].numpy() > 0)
        self.stored += count
        return count

    def read(self, picks: NDArray[Any]) -> Replayed:
        """The transitions of up to n steps from these records on. The next call overwrites them."""
        if self.n_step == 1:
            take_rows(self._copies, picks)
        else:
            take_rows(self._copies[:2], picks)
            take_rows(self._copies[2:], self._extend(picks))
        return self._batch

    def state_dict(self) -> dict[str, Any]:
        used = slice(self.stored)
        rows = {n: torch.as_tensor(self.columns[n][used]).numpy(force=True) for n in _OBSERVATIONS}
        kept = {"records": self.records[used], "onwards": self._onwards[used]}
        return {**rows, **kept, "stored": self.stored, "newest": self._newest}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        count = len(state["records"])
        for name in _OBSERVATIONS:
            torch.as_tensor(self.columns[name])[:count] = torch.from_numpy(state[name])
        self.records[:count] = state["records"]
        self._onwards[: len(state["onwards"])] = state["onwards"]
        self.stored, self._newest[:] = state["stored"], state["newest"]

    @cached_property
    def _batch(self) -> Replayed:
        size = len(self._sample)
        tensors = {
            name: self._rows(size)
            if name in _OBSERVATIONS
            else torch.from_numpy(self._sample[name])
            for name in self.columns
        }
        return Replayed(**tensors, discount=torch.full([size], self.gamma), weight=torch.ones(size))

    @cached_property
    def _copies(self) -> list[tuple[Any, Any]]:
        """What a sample is gathered from, and into. NumPy moves bytes faster than records."""
        records, sample = (
            a.view(np.uint8).reshape(len(a), -1) for a in (self.records, self._sample)
        )
        rows = [(self.columns[n], quick_view(getattr(self._batch, n))) for n in _OBSERVATIONS]
        return [(records, sample), *rows]

    def _rows(self, count: int) -> torch.Tensor:
        device = self._options["device"].replace("auto", "cpu")
        return self._row.new_empty(count, len(self._row), device=device)

    def _link(self, continuing: NDArray[Any]) -> None:
        count = len(continuing)
        before, now = self._newest[:count], self.stored + np.arange(count)
        linked = continuing & (before >= self.stored + count - self.capacity)
        self._onwards[before[linked] % self.capacity] = (now - before)[linked]
        self._newest[:count] = now

    def _extend(self, last: NDArray[Any]) -> NDArray[Any]:
        """Add the following steps to the sample, and return the records that it ends on."""
        sample, discount = self._sample, self._batch.discount.numpy()
        discount[:] = self.gamma
        for _ in range(self.n_step - 1):
            onwards = self._onwards[last]
            last, moved = (last + onwards) % self.capacity, onwards > 0
            sample["reward"] += discount * moved * self.columns["reward"][last]
            discount[moved] *= self.gamma
        for name in ("terminated", "truncated"):
            sample[name] = self.columns[name][last]
        return last


def _like(column: torch.Tensor, values: NDArray[Any]) -> torch.Tensor:
    return torch.from_numpy(values).to(column.device)
