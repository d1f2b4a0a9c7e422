"""PettingZoo's parallel environments, with a row for each agent, so that all share one policy."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pgzoo.base.info import Info, add_tracked, at_the_end, means_of
from pgzoo.envs.batch import EnvBatch
from pgzoo.envs.resetting import observation_of
from pgzoo.envs.wrappers import close_quietly
from pgzoo.parts.leaves import Array
from pgzoo.parts.observations import MASK_KEY
from pgzoo.parts.spaces import Spaces


class ParallelBatch(EnvBatch):
    """An agent is not `present` before it joins or after it has ended. A game resets when all have.

    Games cannot be put back, so a resume begins new ones.
    """

    has_gaps = True

    def __init__(
        self,
        make: Callable[[], Any],
        spaces: Spaces,
        seeds: Sequence[int],
        cap: int | None,
        tracked: Sequence[str] = (),
    ) -> None:
        super().__init__(spaces, len(seeds))
        self._games: list[Any] = []
        try:
            self._games.append(make())
            self.agents = len(self._games[0].possible_agents)
            self._games += (make() for _ in range(self.count // self.agents - 1))
        except BaseException:
            self.close()
            raise
        self._rows = [
            {name: row for row, name in enumerate(game.possible_agents, index * self.agents)}
            for index, game in enumerate(self._games)
        ]
        self._first_seeds = [seed % 2**31 for seed in seeds[:: self.agents]]
        self._seeds = dict(enumerate(self._first_seeds))  # each is used up by its game's reset
        self._tracked = tracked
        # For each game: each agent's tracked sums, and the numbers of those that have ended.
        self._sums: dict[int, dict[Any, dict[str, float]]] = {}
        self._ended: dict[int, list[Info]] = {}
        self._cap, self._elapsed, self._steps = cap, [0] * len(self._games), 0

    def reset(self, indices: Sequence[int]) -> None:
        for index in self._games_of(indices):
            result = self._games[index].reset(seed=self._seeds.pop(index, None))
            for name, observation in observation_of(result).items():
                self._pack(observation, result[1].get(name), self.observation, index, name)
            self._elapsed[index], self._sums[index], self._ended[index] = 0, {}, []

    def step(self, actions: Array, active: Sequence[int]) -> list[int]:
        self.present[:] = self.over[:] = self.reward[:] = 0
        self._steps += 1
        for index in self._games_of(active):
            self._step_game(index, actions)
        ended: list[int] = np.flatnonzero(self.over).tolist()
        self.reset(ended)
        return ended

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        self._steps = state["steps"]
        generator = np.random.default_rng([*self._first_seeds, self._steps])
        self._seeds = dict(enumerate(generator.integers(2**31, size=len(self._games)).tolist()))
        self.reset(everyone := list(range(self.count)))
        return everyone

    def close(self) -> None:
        for game in self._games:
            close_quietly(game)

    def _step_game(self, index: int, actions: Array) -> None:
        game, rows = self._games[index], self._rows[index]
        chosen = {name: self.spaces.actions.unpack(actions[rows[name]]) for name in game.agents}
        if not chosen:
            raise ValueError("it has no agents after a reset")
        observations, rewards, terminations, truncations, infos = game.step(dict(chosen))
        self._elapsed[index] += 1
        playing = () if self._elapsed[index] == self._cap else game.agents
        for name in {*chosen, *playing}:
            row, final = rows[name], name not in playing
            if name in observations:
                seen = observations[name], infos.get(name)
                self._pack(*seen, self.next_observation, index, name, final)
                self.observation[row] = self.next_observation[row]
            elif final:
                self.next_observation[row] = self.observation[row]
            else:
                raise ValueError(f"step() gave no observation for the agent {name!r}")
            if name in chosen:
                self.present[row], self.reward[row] = True, rewards[name]
                self.terminated[row] = terminations[name]
                self.truncated[row] = truncations[name] or (final and not terminations[name])
                sums = self._sums[index].setdefault(name, {})
                add_tracked(sums, infos.get(name), self._tracked)
                self._ended[index] += [at_the_end(infos.get(name), sums)] if final else []
        if not playing:
            self.infos[index].append(means_of(self._ended[index], self._tracked))
        self.over[[*rows.values()]] = not playing

    def _pack(
        self, observation: Any, info: Any, rows: Array, index: int, name: Any, final: bool = False
    ) -> None:
        if masks := self.spaces.masks:
            mask = info.get(MASK_KEY) if isinstance(info, Mapping) else None
            observation = masks.join(observation, mask if masks.source == "info" else None, final)
        self.spaces.observations.pack(observation, rows[self._rows[index][name]])

    def _games_of(self, rows: Sequence[int]) -> Sequence[int]:
        return sorted({row // self.agents for row in rows})
