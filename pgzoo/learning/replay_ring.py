"""The store of past transitions behind every replay feed."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pgzoo.base.errors import Misfit
from pgzoo.base.limits import require_memory
from pgzoo.base.tensors import copy_stored
from pgzoo.compiler.native.machine import machine_if
from pgzoo.compiler.steps import RepeatedFor, repeated
from pgzoo.parts.batches import Replayed, Rollout, Transitions
from pgzoo.planning.plan import Plan

_OBSERVATIONS = ("observation", "next_observation")


class ReplayRing:
    """The latest raw transitions. They are scaled when sampled, so none has stale statistics.

    It reads the options `BUFFER_SIZE`, `BATCH_SIZE` and `N_STEP` of `pgzoo.shared_options`.
    """

    def __init__(self, plan: Plan, per_step: int = 1) -> None:
        """`per_step` is the most transitions that a feed adds for each step of the run."""
        layout, actions, options = plan.spaces.observations, plan.spaces.actions, plan.options
        self.gamma, self.n_step, self._plan = options["gamma"], options.get("n_step") or 1, plan
        if self.n_step > 1 and plan.rewards:
            raise Misfit(
                f"The {plan.parts['reward']} needs single steps, and this replay sums "
                f"{self.n_step} rewards before it could see them. Drop --n-step."
            )
        action = ("action", np.int64 if actions.discrete else np.float32, (actions.size,))
        flags = [("terminated", bool), ("truncated", bool)]
        self._record = np.dtype([action, ("reward", np.float32), *flags], align=True)
        self.capacity = capacity = min(
            options["buffer_size"], per_step * (options["steps"] + (options["demo_steps"] or 0))
        )
        self.bytes_each = self._record.itemsize + 2 * layout.width * layout.dtype.itemsize
        require_memory(
            capacity * self.bytes_each, "The replay buffer", "--buffer-size", options["device"]
        )
        self.stored = 0
        self._device = options["device"].replace("auto", "cpu")
        self._machine = machine_if(plan.is_native)
        self._store = RepeatedFor(self._write, self._machine)
        self._stored, self._environments = self._zeros(), self._positions(options["envs"])
        # How far on each transition's next step lies, or 0 if it has none yet.
        self._onwards = self._zeros(capacity if self.n_step > 1 else 0, dtype=torch.int32)
        self._newest = self._zeros(options["envs"])  # of each environment, in `stored`
        self.picks = self._zeros(options["batch_size"])
        """The places of the latest batch's transitions."""

    def __len__(self) -> int:
        return min(self.stored, self.capacity)

    def store(self, step: Rollout) -> int:
        """Add one step of each environment, `[1, B, …]`, over the oldest. Returns B."""
        self._store(step)
        count = len(step.arrays[2][0])
        self.stored += count
        return count

    def extend(self, steps: Transitions, linked: Tensor | None = None) -> None:
        """Add raw transitions `[N, …]`. Where one is `linked`, the next is its next step."""
        count = min(len(steps.reward), self.capacity)
        slots = (self.stored + self._positions(count)) % self.capacity
        for column, values in zip(self.columns.values(), steps.tensors(), strict=False):
            column[slots] = values[-count:].to(self._device)
        if self.n_step > 1:
            self._onwards[slots] = 0 if linked is None else linked[-count:].to(self._onwards)
        self.stored += count
        self._stored.fill_(self.stored)

    def sample(self) -> Replayed:
        """A uniform sample of transitions of up to n steps. The next batch overwrites it."""
        self._sample()
        return self._batch

    def read(self, picks: NDArray[Any]) -> Replayed:
        """The same, from these places."""
        self.picks.copy_(torch.from_numpy(picks))
        self._read()
        return self._batch

    def state_dict(self) -> dict[str, Any]:
        used = {name: each[: self.stored].numpy(force=True) for name, each in self.columns.items()}
        records = np.zeros(len(self), self._record)
        for name in self._record.names or ():
            records[name] = used.pop(name)
        links = {"onwards": self._onwards[: self.stored], "newest": self._newest}
        return (
            used
            | {n: t.numpy(force=True) for n, t in links.items()}
            | {"records": records, "stored": self.stored}
        )

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, column in self.columns.items():
            copy_stored(column, state[name] if name in _OBSERVATIONS else state["records"][name])
        copy_stored(self._onwards, state["onwards"])
        copy_stored(self._newest, state["newest"])
        self.stored = state["stored"]
        self._stored.fill_(self.stored)

    @cached_property
    def columns(self) -> dict[str, Tensor]:
        """Each field of `Transitions`, `[capacity, …]`. Memory is taken only as it fills."""
        return self._empty(self.capacity)

    @cached_property
    def _batch(self) -> Replayed:
        weight = torch.ones(len(self.picks), device=self._device)
        return Replayed(**self._empty(len(weight)), discount=self.gamma * weight, weight=weight)

    @cached_property
    def _sample(self) -> Any:
        def draw_and_gather() -> None:
            shares = torch.rand(len(self.picks), dtype=torch.float64)
            filled = self._stored.clamp(max=self.capacity) if self._device == "cpu" else len(self)
            self.picks.copy_(shares * filled)
            self._gather()

        return self._repeated(draw_and_gather)

    @cached_property
    def _read(self) -> Any:
        return self._repeated(self._gather)

    def _repeated(self, routine: Any) -> Any:
        _ = self.columns, self._batch  # or making them would be recorded
        return repeated(routine, self._machine)

    def _write(self, step: Rollout) -> None:
        step = step.to(self._device)
        count = step.reward.shape[1]
        now = self._stored + self._environments[:count]
        slots = now % self.capacity
        before = self._newest[:count]
        if self.n_step > 1:  # a column that fills gaps may pass from one environment to another
            last = {name: column[before % self.capacity] for name, column in self.columns.items()}
            follows = (last["next_observation"] == step.observation[0]).all(-1)
            follows &= ~(last["terminated"] | last["truncated"])
        for column, values in zip(self.columns.values(), step.tensors(), strict=False):
            column.index_copy_(0, slots, values[0])
        self._stored.add_(count)
        if self.n_step > 1:
            linked = follows & (step.step[0] > 0) & (before >= self._stored - self.capacity)
            self._onwards.index_copy_(0, slots, torch.zeros_like(slots, dtype=torch.int32))
            self._onwards.index_add_(0, before % self.capacity, ((now - before) * linked).int())
            before.copy_(now)

    def _gather(self) -> None:
        batch, last = self._batch, self.picks
        reward, discount = self.columns["reward"][last], torch.full_like(batch.reward, self.gamma)
        for _ in range(self.n_step - 1):
            onwards = self._onwards[last]
            last, moved = (last + onwards) % self.capacity, onwards > 0
            reward = reward + discount * moved * self.columns["reward"][last]
            discount = torch.where(moved, discount * self.gamma, discount)
        batch.reward.copy_(reward)
        batch.discount.copy_(discount)
        for name, column in self.columns.items():
            if name != "reward":
                places = self.picks if name in ("observation", "action") else last
                getattr(batch, name).copy_(column.index_select(0, places))

    def _empty(self, count: int) -> dict[str, Tensor]:
        layout = self._plan.spaces.observations
        columns: dict[str, Tensor] = {}
        row = np.dtype((layout.dtype, (layout.width,)))
        for name in Transitions.__match_args__:
            one = torch.from_numpy(
                np.zeros(1, row if name in _OBSERVATIONS else self._record[name])
            )
            columns[name] = one.new_empty(count, *one.shape[1:], device=self._device)
        return columns

    def _zeros(self, *shape: int, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.zeros(shape, dtype=dtype, device=self._device)

    def _positions(self, count: int) -> Tensor:
        return torch.arange(count, device=self._device)
