"""Any Gymnasium environments, stepped one after the other."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import gymnasium as gym
import numpy as np

from pgzoo.base.errors import Refused
from pgzoo.base.info import add_tracked, at_the_end
from pgzoo.envs.batch import EnvBatch
from pgzoo.envs.own_state import load_layers, save_layers
from pgzoo.envs.resetting import NEW_STEP, observation_of, reset_with_seed
from pgzoo.envs.source import EnvSource
from pgzoo.envs.wrappers import Env, close_quietly
from pgzoo.parts.leaves import Array
from pgzoo.parts.masks import Masked
from pgzoo.parts.spaces import Spaces

# An episode longer than this is not kept for replay, so that endless ones use bounded memory.
MAX_REPLAYED_STEPS = 20_000
_NUMBERS = {float, int, bool, np.float64, np.float32}


class LoopBatch(EnvBatch):
    """Any environments, one after the other.

    Simulators do not survive pickling, so an episode is saved as the generator's state before
    its reset and the actions since, and restored by playing them again. An environment's own
    `state_dict` is saved too.
    """

    def __init__(
        self, source: EnvSource, spaces: Spaces, seeds: Sequence[int], cap: int | None
    ) -> None:
        super().__init__(spaces, len(seeds))
        self.envs: list[Env] = []
        try:
            self.envs += (_adapted(source.make(cap), spaces) for _ in seeds)
            if len({id(env.unwrapped) for env in self.envs}) < len(seeds):
                raise Refused(
                    f"'{source.name}' must make a new environment each time it is called."
                )
        except BaseException:
            self.close()
            raise
        self._seeds, self._tracked = list(seeds), source.tracked
        self._sums: list[dict[str, float]] = [{} for _ in seeds]
        self._pack, self._shape = spaces.observations.pack, spaces.observations.vector_shape
        self._rows, self._next_rows = list(self.observation), list(self.next_observation)
        self._rewards: Any = self.reward.data  # quicker than the array, for one number
        self._ended = False
        # For each: how its episode began (None before its first, then a seed or a state).
        self._origins: list[int | dict[str, Any] | None] = [None] * len(seeds)
        self._histories: list[list[bytes]] = [[] for _ in seeds]
        """Each entry holds the whole batch's actions at one step."""
        self._totals = [0.0] * len(seeds)  # so that a replay can be checked by its rewards too

    def reset(self, indices: Sequence[int]) -> None:
        for index in indices:
            first = self._origins[index] is None
            origin = self._seeds[index] if first else _generator(self.envs[index]).state
            self._begin(index, origin, rewind=False)

    def reset_with(self, seeds: Sequence[int]) -> None:
        self._seeds[: len(seeds)], self._origins[: len(seeds)] = seeds, [None] * len(seeds)
        self.reset(range(len(seeds)))

    def step(self, actions: Array, active: Sequence[int]) -> list[int]:
        idle = len(active) < self.count
        if idle:
            self.reward.fill(0)
        if self._ended:
            self.terminated.fill(False)
            self.truncated.fill(False)
        sent, taken = actions.copy(), actions.tobytes()  # an environment may change its action
        ended = []
        for index in active:
            result = self.envs[index].step(sent[index])
            try:
                observation, reward, terminated, truncated, info = result
            except TypeError, ValueError:
                raise TypeError(f"step() {NEW_STEP}") from None
            if type(observation) is np.ndarray and observation.shape == self._shape:
                self._next_rows[index][...] = observation
            else:
                self._pack(observation, self._next_rows[index])
            self._rewards[index] = reward = (
                float(reward) if type(reward) in _NUMBERS else _number(reward)
            )
            self._totals[index] += reward
            if len(history := self._histories[index]) <= MAX_REPLAYED_STEPS:
                history.append(taken)
            if self._tracked:
                add_tracked(self._sums[index], info, self._tracked)
            if terminated or truncated:
                self.infos[index].append(at_the_end(info, self._sums[index]))
                self.terminated[index], self.truncated[index] = bool(terminated), bool(truncated)
                ended.append(index)
        if idle:
            self.observation[active] = self.next_observation[active]
        else:
            self.observation[...] = self.next_observation
        self._ended = bool(ended)
        if ended:
            self.reset(ended)
        return ended

    def state_dict(self) -> dict[str, Any]:
        size = self._action_bytes
        own = [
            b[i * size : (i + 1) * size] for i, steps in enumerate(self._histories) for b in steps
        ]
        return {
            "observation": self.observation,
            "totals": np.array(self._totals),
            "sums": [[*each.items()] for each in self._sums],
            "origins": list(self._origins),
            "actions": np.frombuffer(b"".join(own), np.uint8),
            "lengths": [len(history) for history in self._histories],
            "layers": [save_layers(env) for env in self.envs],
            "generators": [_generator(env).state for env in self.envs],
        }

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        layout = self.spaces.actions
        actions = state["actions"].view(layout.dtype).reshape(-1, *layout.shape)
        lost, self.doubts = [], []
        for index, episode in enumerate(np.split(actions, np.cumsum(state["lengths"])[:-1])):
            env, row, total = self.envs[index], state["observation"][index], state["totals"][index]
            layers = state["layers"][index] if "layers" in state else []
            replayed = self._replay(index, state["origins"][index], episode)
            if layers and "state" in layers[-1]:
                self._rows[index][...], self._totals[index] = row, float(total)
                _generator(env).state = state["generators"][index]
            elif not (
                replayed and np.array_equal(self._rows[index], row) and self._totals[index] == total
            ):
                lost.append(index)
                continue
            self._sums[index] = dict(state["sums"][index]) if "sums" in state else {}
            self.doubts += load_layers(env, layers)
        self.reset(lost)
        return lost

    def close(self) -> None:
        for env in self.envs:
            close_quietly(env)

    @property
    def _action_bytes(self) -> int:
        return self.spaces.actions.size * self.spaces.actions.dtype.itemsize

    def _begin(self, index: int, origin: int | dict[str, Any], rewind: bool) -> None:
        env = self.envs[index]
        if isinstance(origin, int):
            result = reset_with_seed(env, origin)
        else:
            if rewind:
                _generator(env).state = origin
            result = env.reset(seed=None)
        self._pack(observation_of(result), self._rows[index])
        self._origins[index], self._histories[index], self._totals[index] = origin, [], 0.0
        self._sums[index] = {}

    def _replay(self, index: int, origin: int | dict[str, Any], actions: Array) -> bool:
        self._begin(index, origin, rewind=True)
        before = bytes(index * self._action_bytes)
        self._histories[index] = [before + action.tobytes() for action in actions]
        if len(actions) > MAX_REPLAYED_STEPS:
            return False
        for action in actions.copy():
            observation, reward, terminated, truncated, _ = self.envs[index].step(action)
            self._totals[index] += _number(reward)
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


def _number(reward: Any) -> float:
    """It may be an array of one value."""
    values = np.asarray(reward)
    if values.size != 1 or values.dtype.kind not in "biuf":
        raise TypeError(f"the reward must be one number, not {reward!r}")
    return float(values.item())
