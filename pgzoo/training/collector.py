"""Records play as rollouts for a feed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgzoo.envs.batch import EnvBatch
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import blank_rollout
from pgzoo.parts.batches import Rollout
from pgzoo.parts.leaves import Array
from pgzoo.planning.plan import Plan
from pgzoo.training.actor import Actor
from pgzoo.training.player import Player
from pgzoo.training.statistics import ScalingStatistics

_GROWTH = 4  # of the tape, when whole episodes fill it


class RolloutCollector(Player):
    """The `Collector` that feeds are given. `length` is that of the segments that it expects."""

    actor: Actor

    def __init__(
        self, plan: Plan, learner: Learner, envs: EnvBatch, actor: Actor, budget: int, length: int
    ) -> None:
        self._clip_rewards = plan.options["clip_rewards"]
        self.statistics = ScalingStatistics(plan, learner, envs)
        self._row = torch.zeros(1, dtype=torch.int64)
        self._cursor = self._row.numpy().data
        super().__init__(envs, plan.env.name, actor, budget)
        self._allocate(length)

    def segment(self, length: int, uniform: bool = False) -> Rollout:
        statistics, count, before = self.statistics, self.envs.count, self.steps
        if statistics.is_due:
            statistics.merge_observations()
        left = int(self.budget) - before
        shape = (
            (length, count) if left >= length * count else (max(1, left // count), min(left, count))
        )
        if shape != self._shape:
            self._take_shape(*shape)
        act = self.actor.act_uniformly if uniform else self.actor.act
        self._cursor[0] = 0
        for _ in range(shape[0]):
            self.step(act, self._columns)
        statistics.add(self._rollout.arrays[0], self.steps - before)
        return self._rollout

    def episodes(self, count: int, group: int = 1) -> Rollout | None:
        statistics, before, finished = self.statistics, self.steps, len(self.finished)
        if statistics.is_due:
            statistics.merge_observations()
        if group == 1:
            columns = self._play_out(count)
        else:
            seeds = torch.randint(2**31, (count // group,)).repeat_interleave(group)
            rounds = []
            for share in seeds.split(self.envs.count):  # type: ignore[no-untyped-call]
                self.restart(range(len(share)), share.tolist())
                rounds.append(self._play_out(len(share)))
            columns = [np.concatenate(pieces) for pieces in zip(*rounds, strict=True)]
        statistics.add(columns[0], self.steps - before)
        if len(self.finished) - finished < count:
            return None
        return Rollout(*map(torch.from_numpy, columns))

    def state_dict(self) -> dict[str, Any]:
        own = {
            "steps": self.steps,
            "totals": self._totals.numpy(),
            "elapsed": self.actor.step.numpy(),
        }
        return own | {"envs": self.envs.state_dict()} | self.statistics.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> int:
        """Returns how many environments could not be put back where they were."""
        self.steps = state["steps"]
        self._totals.numpy()[:], self.actor.step.numpy()[:] = state["totals"], state["elapsed"]
        self.statistics.load_state_dict(state)
        lost = self.envs.load_state_dict(state["envs"])
        self._forget(lost)
        return len(lost)

    def _play_out(self, count: int) -> list[Array]:
        self._cursor[0] = rows = 0
        # An environment steps in every row until its share is done.
        lengths = np.zeros(self.envs.count, np.int64)
        stepping: Sequence[int] = []
        for active in self.play(count):
            if active is not stepping:
                lengths[stepping], stepping = rows, active
            rows += 1
            if rows == self._capacity:
                self._allocate(_GROWTH * rows, keep=rows)
        lengths[stepping] = rows
        taken = np.arange(rows) < lengths[:, None]
        return [array[:rows].swapaxes(0, 1)[taken][:, None] for array in self._tape.arrays]

    def _note(self, ended: Tensor) -> None:
        actor = self.actor
        reward = self._reward.sign() if self._clip_rewards else self._reward
        self.statistics.follow(reward, ended)
        step = Rollout(
            actor.row,
            actor.results["action"],
            reward.float(),
            self._next_observation,
            self._terminated,
            self._truncated,
            actor.step,
            actor.results["output"],
        )
        for column, values in zip(self._tape.tensors(), step.tensors(), strict=True):
            column.index_copy_(0, self._row, values[None]) if len(column) > 1 else column.copy_(
                values
            )
        self._row.add_(1)

    def _take_shape(self, rows: int, columns: int) -> None:
        if rows > self._capacity:
            self._allocate(max(rows, 2 * self._capacity))
        self._shape, self._columns = (rows, columns), range(columns)
        self._rollout = self._tape.like([each[:rows, :columns] for each in self._tape.tensors()])

    def _allocate(self, rows: int, keep: int = 0) -> None:
        tape = blank_rollout(self.actor.agent, (rows, self.envs.count))
        for new, old in zip(tape.arrays, self._tape.arrays if keep else (), strict=False):
            new[:keep] = old
        self._tape: Rollout = tape
        self._capacity, self._shape = rows, (0, 0)
        self.speed_up()
