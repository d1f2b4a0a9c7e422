"""Plays an actor in a batch of environments."""

import math
import time
from collections.abc import Iterator, Sequence
from typing import ClassVar
from weakref import WeakSet

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.errors import PgzooError, RunFailed, describe
from pgzoo.base.tensors import one_number, quick_view
from pgzoo.compiler.listing import Work
from pgzoo.compiler.loops import Loop
from pgzoo.compiler.steps import repeated
from pgzoo.envs.batch import EnvBatch
from pgzoo.envs.tensor_batch import TensorBatch
from pgzoo.envs.tensor_rows import values_in
from pgzoo.training.actor import RandomActor, not_finite
from pgzoo.training.episode_log import Episode, EpisodeLog

_SECONDS_BETWEEN_COUNTS = 0.05


class OutOfTime(Exception):
    """The player's `deadline` has passed, in the middle of a rollout."""


class Player:
    """Steps environments, and counts steps and episodes in raw units.

    A row is three steps: the actor's, the environments', and tensor code that takes their results
    in. Where all three are native, so is the loop over rows.
    """

    alive: ClassVar[WeakSet[Player]] = WeakSet()

    def __init__(
        self, envs: EnvBatch, name: str, actor: RandomActor, budget: float = math.inf
    ) -> None:
        self.envs, self.actor, self.budget, self._name = envs, actor, budget, name
        self.steps, self.deadline = 0, math.inf
        self.finished: list[Episode] = []
        self.log = EpisodeLog(actor.step, envs.agents)
        self._everyone = self._active = range(envs.count)
        self.is_active = torch.ones_like(actor.step, dtype=torch.bool)
        self.fault, self._halt, self._halts_at_an_end = self.is_active.new_zeros(3).unbind()
        self._flags = [*map(one_number, (self.fault, self._halts_at_an_end))]
        self._sent, self._bad_action = (
            quick_view(actor.results["sent"]),
            one_number(actor.results["fault"]),
        )
        self.step_envs: Work = self.step_envs_in_python
        self._after_step: Work = self._take_in
        self._loop: tuple[object, Loop] | None = None
        self.alive.add(self)
        self.restart(self._everyone)

    def speed_up(self) -> None:
        self._after_step = repeated(self._take_in, self.actor.machine, in_a_graph=True)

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
        self._require_finite(self.steps)

    def play(self, episodes: int) -> Iterator[int]:
        """Play whole episodes, yielding the count of rows now and then, and after each episode.

        Each environment has a fixed share: taking the first episodes to finish would favour
        short ones. If the budget runs out first, the unfinished episodes are abandoned.
        """
        agents = self.envs.agents
        games = self.envs.count // agents
        left = (episodes + games - 1 - np.arange(games)) // games
        active, rows = np.flatnonzero(left.repeat(agents)).tolist(), 0
        while active and (room := self.budget - self.steps) > 0:
            stepping = active if room >= len(active) else active[: int(room)]
            most = int(min(room / len(stepping), self._most_rows(rows)))
            taken, ended = self.run(self.actor.act, stepping, most, to_an_end=True)
            yield (rows := rows + taken)
            left[ended] -= 1
            if not left[ended].all():
                active = np.flatnonzero(left.repeat(agents)).tolist()
        self.restart(self._everyone if self.envs.has_gaps else active)

    def run(
        self, act: Work, active: Sequence[int], rows: int, to_an_end: bool = False
    ) -> tuple[int, Sequence[int]]:
        """Play up to this many rows. Returns how many, and the games whose episode ended."""
        if time.time() > self.deadline:
            raise OutOfTime
        if active is not self._active:
            self._active, flags = active, np.zeros(self.envs.count, bool)  # type: ignore[assignment]
            flags[active] = True
            self.is_active.copy_(torch.from_numpy(flags))
        body = act, self.step_envs, self._after_step
        if self._loop is None or self._loop[0] != body:
            self._loop = body, Loop([body], self._halt, self.actor.machine)
        self._flags[1][()] = to_an_end
        blind = self.envs.device != "cpu" and not to_an_end  # a look would wait for the GPU
        deadline = time.monotonic() + _SECONDS_BETWEEN_COUNTS
        rows = self._loop[1].run(min(rows, self.log.capacity), deadline, blind=blind)
        return rows, self.count_up()

    def count_up(self) -> Sequence[int]:
        """Bring `steps` and `finished` up to date. Returns the games whose episode ended."""
        steps, episodes, games = self.log.collect()
        self.steps += steps
        if infos := self.envs.infos:
            pairs = zip(episodes, games, strict=True)
            episodes = [e._replace(info=infos[g].pop(0)) if infos.get(g) else e for e, g in pairs]
            infos.clear()
        self.finished += episodes
        if self._flags[0][()]:
            self._require_finite(before := max(0, self.steps - len(self._active)))
            raise RunFailed(
                f"The policy or the environment '{self._name}' gave a NaN by step {self.steps:,}."
                if not self._bad_action[()]
                else _bad_action(before + 1)
            )
        return games

    def step_envs_in_python(self) -> None:
        envs = self.envs
        if self._bad_action[()]:
            raise RunFailed(_bad_action(self.steps + self.log.steps + 1))
        try:
            if isinstance(envs, TensorBatch):
                envs.advance(self.actor.results["sent"], self.is_active)
            else:
                envs.step(self._sent, self._active)
        except PgzooError:
            raise
        except (Exception, SystemExit) as error:
            step = self.steps + self.log.steps + 1
            raise self._failure(f"failed at step {step:,}: {describe(error)}") from error

    def _most_rows(self, played: int) -> float:
        """That `play` may take before it yields."""
        return self.log.capacity

    def _take_in(self) -> None:
        envs, out, actor = self.envs, self.envs.tensors, self.actor
        taken = self.is_active & out.present if envs.has_gaps else self.is_active
        ended = (out.terminated | out.truncated) & taken
        over = out.over if envs.agents > 1 else ended
        reward = out.reward.masked_fill(~taken, 0)
        self._note(reward, taken, ended)
        self.log.add(reward, taken, over)
        actor.row.copy_(out.observation)
        layout = envs.spaces.observations
        rows = (values_in(each, layout) for each in (out.observation, out.next_observation))
        self.fault |= not_finite(reward, *rows) | actor.results["fault"]
        self._halt.copy_(self.fault | (self._halts_at_an_end & self.log.has_episodes))

    def _note(self, reward: Tensor, taken: Tensor, ended: Tensor) -> None:
        """More tensor code. The actor still has the observation and the step that it acted on."""

    def _forget(self, indices: Sequence[int]) -> None:
        self.log.forget(indices)
        self.actor.row.copy_(self.envs.tensors.observation)

    def _require_finite(self, steps_before: int) -> None:
        out, layout = self.envs.tensors, self.envs.spaces.observations
        if self._bad_action[()]:
            return
        rows = [values_in(each, layout) for each in (out.next_observation, out.observation)]
        for tensor in (out.reward[:, None], *rows):
            array = tensor.numpy(force=True)
            for row, column in np.argwhere(~np.isfinite(array))[:1].tolist():
                when = f"at step {steps_before + 1 + row:,}"
                if not any(tensor is each for each in rows):
                    raise self._failure(f"returned a NaN or infinite reward {when}.")
                name = layout.name_of(column)
                if column >= layout.continuous:
                    raise self._failure(
                        f"returned an observation {when} whose {name} lies outside its space, or "
                        "whose mask allows no action."
                    )
                found = f"{name} is {array[row, column]}"
                raise self._failure(f"returned a NaN or infinite observation {when}: {found}.")

    def _failure(self, what: str) -> RunFailed:
        return RunFailed(f"The environment '{self._name}' {what}")


def _bad_action(step: int) -> str:
    return f"The policy chose a NaN or infinite action at step {step:,}."
