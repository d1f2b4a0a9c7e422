"""Plays an actor in a batch of environments."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, NamedTuple
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.errors import PgzooError, RunFailed, describe
from pgzoo.compiler.steps import repeated
from pgzoo.envs.batch import EnvBatch
from pgzoo.parts.leaves import Array
from pgzoo.training.actor import RandomActor, not_finite, values_in


class Episode(NamedTuple):
    total_reward: float
    length: int


class Player:
    """Steps environments, and counts steps and episodes in raw units.

    All that follows a step is tensor code, so that it can be one call of native code.
    """

    alive: ClassVar["WeakSet[Player]"] = WeakSet()

    def __init__(
        self, envs: EnvBatch, name: str, actor: RandomActor, budget: float = math.inf
    ) -> None:
        self.envs, self.actor, self.budget = envs, actor, budget
        self.steps = 0
        self.finished: list[Episode] = []
        self._name, count = name, envs.count
        self._everyone = self._active = range(count)
        self._is_active = torch.ones(count, dtype=torch.bool)
        self._totals = torch.zeros(count, dtype=torch.float64)
        # As they were before ended episodes were forgotten.
        self._last_totals, self._last_lengths = self._totals.clone(), actor.step.clone()
        self._fault = torch.zeros((), dtype=torch.bool)
        arrays = (
            envs.observation,
            envs.next_observation,
            envs.reward,
            envs.terminated,
            envs.truncated,
        )
        (
            self._observation,
            self._next_observation,
            self._reward,
            self._terminated,
            self._truncated,
        ) = map(torch.from_numpy, arrays)
        self._sent = actor.results["sent"].numpy()
        self._bad_action, self._bad_step = (
            t.numpy().data for t in (actor.results["fault"], self._fault)
        )
        self._episode = self._last_totals.numpy().data, self._last_lengths.numpy().data
        self._after_step: Callable[[], object] = self._take_in
        self.alive.add(self)
        self.restart(self._everyone)

    def speed_up(self) -> None:
        self._after_step = repeated(self._take_in, self.actor.machine)

    def restart(self, indices: Sequence[int], seeds: Sequence[int] = ()) -> None:
        """Abandon the running episodes of these environments, which with `seeds` are the first."""
        if not indices:
            return
        try:
            self.envs.reset_with(seeds) if seeds else self.envs.reset(indices)
        except PgzooError:
            raise
        except (Exception, SystemExit) as error:
            raise self._failure(f"failed to reset: {describe(error)}") from error
        self._forget(indices)
        self._require_finite()

    def play(self, episodes: int) -> Iterator[Sequence[int]]:
        """Play whole episodes, yielding the environments that took each step.

        Each environment has a fixed share: taking the first episodes to finish would favour
        short ones. If the budget runs out first, the unfinished episodes are abandoned.
        """
        count = self.envs.count
        left = [(episodes + count - 1 - index) // count for index in self._everyone]
        active = [index for index in self._everyone if left[index]]
        while active and (room := self.budget - self.steps) > 0:
            stepping = active if room >= count else active[: int(room)]
            ended = self.step(self.actor.act, stepping)
            yield stepping
            for index in ended:
                left[index] -= 1
            if ended and not all(left[index] for index in ended):
                active = [index for index in active if left[index]]
        self.restart(active)

    def step(self, act: Callable[[], object], active: Sequence[int]) -> list[int]:
        """Act in these environments, and return those whose episode ended."""
        act()
        if self._bad_action[()]:
            raise RunFailed(
                f"The policy chose a NaN or infinite action at step {self.steps + 1:,}."
            )
        if active is not self._active:
            self._active, flags = active, self._is_active.numpy()  # type: ignore[assignment]
            flags[:], flags[active] = False, True
        try:
            ended = self.envs.step(self._sent, active)
        except PgzooError:
            raise
        except (Exception, SystemExit) as error:
            raise self._failure(f"failed at step {self.steps + 1:,}: {describe(error)}") from error
        self._after_step()
        if self._bad_step[()]:
            self._require_finite()
        self.steps += len(active)
        if ended:
            totals, lengths = self._episode
            self.finished += [Episode(totals[index], lengths[index]) for index in ended]
        return ended

    def _take_in(self) -> None:
        ended = (self._terminated | self._truncated) & self._is_active
        self._note(ended)
        for running, last, gain in (
            (self._totals, self._last_totals, self._reward),
            (self.actor.step, self._last_lengths, self._is_active),
        ):
            last.copy_(running.add_(gain))
            running.masked_fill_(ended, 0)
        self.actor.row.copy_(self._observation)
        rows = (values_in(r, self.envs.spaces) for r in (self._observation, self._next_observation))
        self._fault.copy_(not_finite(self._reward, *rows))

    def _note(self, ended: Tensor) -> None:
        """More tensor code. The actor still has the observation and the step that it acted on."""

    def _forget(self, indices: Sequence[int]) -> None:
        self._totals.numpy()[indices] = self.actor.step.numpy()[indices] = 0
        self.actor.row.copy_(self._observation)

    def _require_finite(self) -> None:
        envs, layout = self.envs, self.envs.spaces.observations
        arrays: list[Array] = [
            envs.reward[:, None],
            *map(layout.values, (envs.next_observation, envs.observation)),
        ]
        for array in arrays:
            for row, column in np.argwhere(~np.isfinite(array))[:1].tolist():
                what = "reward" if array is arrays[0] else "observation"
                place = (
                    ""
                    if array is arrays[0]
                    else f": {layout.name_of(column)} is {array[row, column]}"
                )
                raise self._failure(
                    f"returned a NaN or infinite {what} at step {self.steps + 1 + row:,}{place}."
                )

    def _failure(self, what: str) -> RunFailed:
        return RunFailed(f"The environment '{self._name}' {what}")
