"""Records play as rollouts for a feed."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pgzoo.base.tensors import one_number, quick_view
from pgzoo.compiler.listing import Work
from pgzoo.envs.batch import EnvBatch
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import blank_rollout
from pgzoo.parts.batches import Rollout
from pgzoo.planning.plan import Plan
from pgzoo.training.actor import Actor
from pgzoo.training.gap_filler import GapFiller
from pgzoo.training.player import Player
from pgzoo.training.statistics import ScalingStatistics

_GROWTH = 4  # of the tape, when whole episodes fill it


class RolloutCollector(Player):
    """The `Collector` that feeds are given. `length` is that of the segments that it expects."""

    actor: Actor

    def __init__(
        self, plan: Plan, learner: Learner, envs: EnvBatch, actor: Actor, budget: int, length: int
    ) -> None:
        self._clip_rewards, self._is_warm = plan.options["clip_rewards"], plan.is_warm
        self.statistics = ScalingStatistics(plan, learner, envs)
        # The tape's next row, and the one at which it begins again.
        self._cursor = actor.step.new_zeros(2)
        self._quick_cursor = one_number(self._cursor)
        self._gaps = GapFiller() if envs.has_gaps else None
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
        act = self.actor.act_uniformly if uniform and not self._is_warm else self.actor.act
        if self._gaps is None:
            self._record(act, self._columns, shape[0])
        else:
            self._record_around_gaps(act, self._gaps)
            self.steps = before + shape[0] * shape[1]
        vars(self.rollout).pop("continues", None)  # a feed may have asked for the last one's
        statistics.add(self.rollout.arrays[0], self.steps - before)
        return self.rollout

    def episodes(self, count: int, group: int = 1) -> Rollout | None:
        statistics, before, finished = self.statistics, self.steps, len(self.finished)
        count = -(-count // self.envs.agents)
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
            columns = [torch.cat(pieces) for pieces in zip(*rounds, strict=True)]
        statistics.add(quick_view(columns[0]), self.steps - before)
        if len(self.finished) - finished < count:
            return None
        return Rollout(*columns)

    def state_dict(self) -> dict[str, Any]:
        own = {
            "steps": self.steps,
            "totals": self.log.totals.numpy(force=True),
            "elapsed": self.log.elapsed.numpy(force=True),
        }
        return own | {"envs": self.envs.state_dict()} | self.statistics.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> int:
        """Returns how many environments could not be put back where they were."""
        self.steps = state["steps"]
        self.log.totals.copy_(torch.tensor(state["totals"]))
        self.log.elapsed.copy_(torch.tensor(state["elapsed"]))
        self.statistics.load_state_dict(state)
        lost = self.envs.load_state_dict(state["envs"])
        self._forget(lost)
        return len(lost)

    def _record(self, act: Work, active: Sequence[int], rows: int) -> None:
        """Into the tape's first rows."""
        self._rewind(rows)
        while rows:
            rows -= self.run(act, active, rows)[0]

    def _record_around_gaps(self, act: Work, gaps: GapFiller) -> None:
        rows, columns = self._shape
        while (missing := rows * columns - len(gaps)) > 0:
            self._record(act, self._everyone, more := -(-missing // self.envs.count))
            taken = self._taken[:more].numpy(force=True)
            if not len(gaps) and taken.size == rows * columns and taken.all():
                return
            gaps.add(self._tape, taken)
        gaps.fill(self.rollout)

    def _play_out(self, count: int) -> list[Tensor]:
        rows, self._shape = 0, (0, 0)
        self._rewind(-1)
        for rows in self.play(count):
            if rows == self._capacity:
                self._allocate(_GROWTH * rows, keep=rows)
        columns, places = self._taken[:rows].T.numpy(force=True).nonzero()
        picks = torch.from_numpy(places * self.envs.count + columns).to(self.envs.device)
        return [each.flatten(0, 1).index_select(0, picks)[:, None] for each in self._tape.tensors()]

    def _most_rows(self, played: int) -> float:
        return self._capacity - played

    def _rewind(self, rows: int) -> None:
        cursor = self._quick_cursor
        cursor[0], cursor[1] = 0, rows

    def _note(self, reward: Tensor, taken: Tensor, ended: Tensor) -> None:
        actor, out = self.actor, self.envs.tensors
        reward = reward.sign() if self._clip_rewards else reward
        self.statistics.follow(reward, ended)
        step = Rollout(
            actor.row,
            actor.results["action"],
            reward.float(),
            out.next_observation,
            out.terminated,
            out.truncated,
            actor.step,
            actor.results["output"],
        )
        row, last = self._cursor.split(1)  # type: ignore[no-untyped-call]
        columns = *self._tape.tensors(), self._taken
        for column, values in zip(columns, (*step.tensors(), taken), strict=True):
            column.index_copy_(0, row, values[None]) if len(column) > 1 else column.copy_(values)
        row.add_(1).masked_fill_(row == last, 0)

    def _take_shape(self, rows: int, columns: int) -> None:
        if rows > self._capacity:
            self._allocate(max(rows, 2 * self._capacity))
        self._shape, self._columns = (rows, columns), range(columns)
        self.rollout = self._tape.like([each[:rows, :columns] for each in self._tape.tensors()])

    def _allocate(self, rows: int, keep: int = 0) -> None:
        tape = blank_rollout(self.actor.agent, (rows, self.envs.count)).to(self.envs.device)
        taken = torch.zeros_like(tape.terminated)
        if keep:
            olds = *self._tape.tensors(), self._taken
            for new, old in zip((*tape.tensors(), taken), olds, strict=True):
                new[:keep] = old
        self._tape: Rollout = tape
        self._taken: Tensor = taken
        self._capacity, self._shape = rows, (0, 0)
        self.speed_up()
