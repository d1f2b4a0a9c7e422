"""Repeats a trainer's iterations without their Python, once they have become all alike.

The iterations of one cycle are listed as they run. Their steps then make a loop, which leaves the
same bits as the Python would have. So it does not matter when the loop is used.
"""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pgzoo.compiler.listing import Work
from pgzoo.compiler.loops import Loop
from pgzoo.compiler.steps import repeated
from pgzoo.parts.kinds import Schedule
from pgzoo.training.actor import not_finite
from pgzoo.training.collector import RolloutCollector

_MOST_STEPS = 2**12
_MOST_SECONDS = 0.05


class Annealed(NamedTuple):
    now: Tensor
    schedule: Schedule
    start: float
    end: float


class Iteration(NamedTuple):
    calls: Sequence[Work]
    seconds: float
    updates: int
    latest: Any
    """What the trainer keeps of its last update."""


class Cycle:
    def __init__(
        self,
        iterations: Sequence[Iteration],
        collector: RolloutCollector,
        annealed: Sequence[Annealed],
        norms: Sequence[Tensor],
    ) -> None:
        self._iterations, self._collector, self._annealed = iterations, collector, annealed
        self.position = 0
        """Of the next iteration in the cycle."""
        observation, machine = collector.rollout.observation, collector.actor.machine
        self.steps_each = collector.rollout.reward.numel()
        slowest = max(each.seconds for each in iterations)
        self._most = max(1, min(_MOST_STEPS // self.steps_each, int(_MOST_SECONDS / slowest)))
        turn, values = torch.zeros(1, dtype=torch.int64), torch.zeros(len(annealed), self._most)
        halt, stops_at_an_end = torch.zeros(2, dtype=torch.bool).unbind()
        kept = self._most * collector.statistics.wants_rows
        seen = observation.new_zeros(kept, *observation.shape)
        self._turn, self._values, self._seen, self._stops_at_an_end = (
            each.numpy() for each in (turn, values, seen, stops_at_an_end)
        )

        def follow_schedules() -> None:
            for each, value in zip(annealed, values.index_select(1, turn), strict=True):
                each.now.copy_(value[0])

        def close() -> None:
            if kept:
                seen.index_copy_(0, turn, observation[None])
            turn.add_(1)
            ended = stops_at_an_end & collector.log.has_episodes
            halt.copy_(collector.fault | ended | not_finite(values[:1, :1], *norms))

        first = [repeated(follow_schedules, machine)] if annealed else []
        last = repeated(close, machine)
        self._loop = Loop([[*first, *each.calls, last] for each in iterations], halt, machine)

    def __len__(self) -> int:
        return len(self._iterations)

    def repeat(
        self, until: float, budget: int, deadline: float, to_episode_end: bool
    ) -> tuple[int, int, Any] | None:
        """The steps and updates taken, and the last iteration's `latest`; None if it is no use."""
        statistics, each = self._collector.statistics, self.steps_each
        steps = statistics.joint_steps
        room = min(statistics.steps_before_merging, budget - steps)
        turns = min(self._most, room // each, int(-((steps - until) // each)))
        if turns < 2:
            return None
        progress = [
            (steps + turn * each) / budget for turn in range(turns * len(self._annealed[:1]))
        ]
        for values, (_, schedule, start, end) in zip(self._values, self._annealed, strict=True):
            values[:turns] = [schedule(share, start, end) for share in progress]
        self._turn[0], self._stops_at_an_end[()] = 0, to_episode_end
        turns = self._loop.run(
            turns, min(deadline, time.monotonic() + _MOST_SECONDS), self.position
        )
        self._collector.count_up()
        statistics.add(self._seen[:turns], turns * each)

        order = [*self._iterations[self.position :], *self._iterations[: self.position]]
        cycles, rest = divmod(turns, len(order))
        updates = sum(one.updates * (cycles + (at < rest)) for at, one in enumerate(order))
        self.position = (self.position + turns) % len(order)
        return turns * each, updates, order[rest - 1].latest
