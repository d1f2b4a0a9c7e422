"""Plays an agent in a batch of environments."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pgzoo.base.errors import PgzooError, RunFailed, describe
from pgzoo.envs.batch import EnvBatch
from pgzoo.learning.agent import Act
from pgzoo.parts.leaves import Array


class Episode(NamedTuple):
    total_reward: float
    length: int


class Player:
    """Steps environments with an agent, and counts steps and episodes in raw units."""

    def __init__(self, envs: EnvBatch, name: str, act: Act, budget: float = math.inf) -> None:
        self.envs, self.act, self.budget = envs, act, budget
        self.steps = 0
        self.finished: list[Episode] = []
        self._name = name
        self._everyone = range(envs.count)
        self._totals = np.zeros(envs.count)
        self._elapsed = np.zeros(envs.count, np.int64)
        self._inputs = envs.observation, self._elapsed
        values = envs.spaces.observations.values  # pixels are always finite
        self._values, self._next_values = values(envs.observation), values(envs.next_observation)
        self.restart(self._everyone)

    def restart(self, indices: Sequence[int], seeds: Sequence[int] = ()) -> None:
        """Abandon the running episodes of these environments, which with `seeds` are the first."""
        try:
            self.envs.reset_with(seeds) if seeds else self.envs.reset(indices)
        except PgzooError:
            raise
        except (Exception, SystemExit) as error:
            raise self._failure(f"failed to reset: {describe(error)}") from error
        self._forget(indices)
        self._check_finite("observation", self._values)

    def play(self, episodes: int) -> Iterator[Sequence[int]]:
        """Play whole episodes, yielding the environments that took each step.

        Each environment has a fixed share: taking the first episodes to finish would favour
        short ones. If the budget runs out first, the unfinished episodes are abandoned.
        """
        count = self.envs.count
        left = [(episodes + count - 1 - index) // count for index in self._everyone]
        active = [index for index in self._everyone if left[index]]
        while active and self.steps < self.budget:
            stepping = active[: int(min(count, self.budget - self.steps))]
            ended = self._step(stepping)
            yield stepping
            for index in ended:
                left[index] -= 1
            if ended:
                active = [index for index in active if left[index]]
        self.restart(active)

    def _step(self, active: Sequence[int]) -> list[int]:
        return self.apply(self.act(*self._inputs)[2], active)

    def apply(self, actions: Array, active: Sequence[int]) -> list[int]:
        """Take these actions, and return the environments whose episode ended."""
        envs = self.envs
        if actions.dtype.kind == "f" and not _is_finite(actions):
            raise RunFailed(
                f"The policy chose a NaN or infinite action at step {self.steps + 1:,}."
            )
        try:
            ended = envs.step(actions, active)
        except PgzooError:
            raise
        except (Exception, SystemExit) as error:
            raise self._failure(f"failed at step {self.steps + 1:,}: {describe(error)}") from error
        self._check_finite("reward", envs.reward)
        self._check_finite("observation", self._next_values)
        self.steps += len(active)
        self._totals += envs.reward
        if len(active) == envs.count:
            self._elapsed += 1
        else:
            self._elapsed[active] += 1
        if ended:
            self._check_finite("observation", self._values)
            self.finished += [Episode(self._totals.item(i), self._elapsed.item(i)) for i in ended]
            self._forget(ended)
        return ended

    def _forget(self, indices: Sequence[int]) -> None:
        for index in indices:
            self._totals[index] = self._elapsed[index] = 0

    def _check_finite(self, what: str, values: Array) -> None:
        if not _is_finite(values):
            step = self.steps + 1 + int(np.argwhere(~np.isfinite(values))[0, 0])
            raise self._failure(f"returned a NaN or infinite {what} at step {step:,}.")

    def _failure(self, what: str) -> RunFailed:
        return RunFailed(f"The environment '{self._name}' {what}")


def _is_finite(values: Array) -> bool:
    # The dot product is the cheapest way to meet every value; only overflow needs a second look.
    return math.isfinite(np.vdot(values, values)) or bool(np.isfinite(values).all())
