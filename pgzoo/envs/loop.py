"""Any Gymnasium environments, stepped one after the other."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from pgzoo.base.errors import Refused
from pgzoo.envs.batch import EnvBatch
from pgzoo.envs.source import EnvSource
from pgzoo.envs.wrappers import Env, close_quietly
from pgzoo.parts.leaves import Array
from pgzoo.parts.masks import Masked
from pgzoo.parts.spaces import Spaces

# An episode longer than this is not kept for replay, so that endless ones use bounded memory.
MAX_REPLAYED_STEPS = 20_000


class LoopBatch(EnvBatch):
    """Any environments, one after the other.

    Simulators do not survive pickling, so an episode is saved as the generator's state before
    its reset and the actions since, and restored by playing them again.
    """

    def __init__(
        self, source: EnvSource, spaces: Spaces, seeds: Sequence[int], cap: int | None
    ) -> None:
        super().__init__(spaces, len(seeds))
        self.envs: list[Env] = [_adapted(source.make(cap), spaces) for _ in seeds]
        if len({id(env.unwrapped) for env in self.envs}) < len(seeds):
            raise Refused(f"'{source.name}' must make a new environment each time it is called.")
        self._seeds = list(seeds)
        self._pack = spaces.observations.pack
        self._rows, self._next_rows = list(self.observation), list(self.next_observation)
        # For each: how its episode began (None before its first, then a seed or a state).
        self._origins: list[int | dict[str, Any] | None] = [None] * len(seeds)
        self._histories: list[list[Any]] = [[] for _ in seeds]
        self._totals = np.zeros(len(seeds))  # so that a replay can be checked by its rewards too

    def reset(self, indices: Sequence[int]) -> None:
        for index in indices:
            env = self.envs[index]
            first = self._origins[index] is None
            origin = self._seeds[index] if first else _generator(env).state
            self._pack(
                _observation_of(env.reset(seed=origin if first else None)), self._rows[index]
            )
            self._origins[index], self._histories[index] = origin, []
            self._totals[index] = 0

    def reset_with(self, seeds: Sequence[int]) -> None:
        self._seeds[: len(seeds)], self._origins[: len(seeds)] = seeds, [None] * len(seeds)
        self.reset(range(len(seeds)))

    def step(self, actions: Array, active: Sequence[int]) -> list[int]:
        envs, pack, reward, histories = self.envs, self._pack, self.reward, self._histories
        if len(active) < self.count:
            reward.fill(0)
        self.terminated.fill(False)
        self.truncated.fill(False)
        sent = actions.copy()  # an environment may change its action in place
        ended = []
        for index in active:
            result = envs[index].step(sent[index])
            if len(result) != 5:
                raise TypeError(
                    "step() must return observation, reward, terminated, truncated, info"
                )
            pack(result[0], self._next_rows[index])
            reward[index : index + 1] = result[1]  # a slice also takes an array of one value
            if len(histories[index]) <= MAX_REPLAYED_STEPS:
                histories[index].append(actions[index].tobytes())
            if result[2] or result[3]:
                self.terminated[index], self.truncated[index] = bool(result[2]), bool(result[3])
                ended.append(index)
        self._totals += reward
        if len(active) < self.count:
            self.observation[active] = self.next_observation[active]
        else:
            self.observation[:] = self.next_observation
        self.reset(ended)
        return ended

    def state_dict(self) -> dict[str, Any]:
        return {
            "observation": self.observation,
            "totals": self._totals,
            "origins": list(self._origins),
            "actions": np.frombuffer(b"".join(map(b"".join, self._histories)), np.uint8),
            "lengths": [len(history) for history in self._histories],
        }

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        layout = self.spaces.actions
        actions = state["actions"].view(layout.dtype).reshape(-1, *layout.shape)
        episodes = np.split(actions, np.cumsum(state["lengths"])[:-1])
        lost = [
            index
            for index, (origin, episode) in enumerate(zip(state["origins"], episodes, strict=True))
            if not self._replay(index, origin, episode)
            or not np.array_equal(self._rows[index], state["observation"][index])
            or self._totals[index] != state["totals"][index]
        ]
        self.reset(lost)
        return lost

    def close(self) -> None:
        for env in self.envs:
            close_quietly(env)

    def _replay(self, index: int, origin: int | dict[str, Any], actions: Array) -> bool:
        env = self.envs[index]
        if not isinstance(origin, int):
            _generator(env).state = origin
        observation, _ = env.reset(seed=origin if isinstance(origin, int) else None)
        if len(actions) > MAX_REPLAYED_STEPS:
            return False
        self._origins[index], self._histories[index] = origin, [a.tobytes() for a in actions]
        self._totals[index] = 0
        for action in actions.copy():
            observation, reward, terminated, truncated, _ = env.step(action)
            self._totals[index : index + 1] += np.asarray(reward, float).ravel()
            if terminated or truncated:
                return False
        self._pack(observation, self._rows[index])
        return True


class _Unpacking(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, spaces: Spaces) -> None:
        super().__init__(env)
        self._unpack = spaces.actions.unpack

    def reset(self, **arguments: Any) -> Any:
        return self.env.reset(**arguments)  # Gymnasium's would add `options`, which some lack

    def step(self, action: Any) -> Any:
        return self.env.step(self._unpack(action))


def _adapted(env: Env, spaces: Spaces) -> Env:
    """The environment, taking the arrays that the agent sends and showing its action mask."""
    if spaces.actions.nested or not (spaces.actions.shape or spaces.actions.discrete):
        env = _Unpacking(env, spaces)
    return Masked(env, spaces.masks) if spaces.masks else env


def _generator(env: Env) -> Any:
    """A legacy RandomState has no such state, so its episodes will not replay."""
    return getattr(env.unwrapped.np_random, "bit_generator", None) or SimpleNamespace(state={})


def _observation_of(result: object) -> Any:
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise TypeError("reset() must return observation, info")
    return result[0]
