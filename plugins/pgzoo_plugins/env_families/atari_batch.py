"""Atari games on ale-py's own threads, with the same frames as `Atari.make` gives."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pgzoo import EnvBatch, Spaces

REPEATS, STACK = 4, 4


class AtariBatch(EnvBatch):
    """Each game is a vector environment of one, because a larger one cannot leave a game idle.

    Frames are stacked here: ale-py's stacks begin with black ones, and Gymnasium's do not.
    """

    def __init__(
        self, settings: dict[str, Any], spaces: Spaces, seeds: Sequence[int], cap: int | None
    ) -> None:
        super().__init__(spaces, len(seeds))
        settings = settings | {"stack_num": 1, "reward_clipping": False, "use_fire_reset": False}
        if cap is not None:
            frames = min(settings["max_num_frames_per_episode"], REPEATS * cap)
            settings["max_num_frames_per_episode"] = frames
        make = importlib.import_module("ale_py.vector_env").AtariVectorEnv
        self._games = [make(num_envs=1, **settings) for _ in seeds]
        self._seeds = dict(enumerate(seeds))  # each is used up by its game's next reset
        self._stacks = self.observation.reshape(self.count, STACK, -1)
        self._next_stacks = self.next_observation.reshape(self._stacks.shape)

    def reset(self, indices: Sequence[int]) -> None:
        for index in indices:
            seed = self._seeds.pop(index) % 2**31 if index in self._seeds else None
            self._stacks[index] = self._games[index].reset(seed=seed)[0].ravel()

    def reset_with(self, seeds: Sequence[int]) -> None:
        self._seeds.update(enumerate(seeds))
        self.reset(range(len(seeds)))

    def step(self, actions: NDArray[Any], active: Sequence[int]) -> list[int]:
        for index in active:
            self._games[index].send(actions[index : index + 1])
        self.reward[:] = self.terminated[:] = self.truncated[:] = 0
        self._next_stacks[:, :-1] = self._stacks[:, 1:]
        for index in active:
            frame, reward, terminated, truncated, _ = self._games[index].recv()
            self._next_stacks[index, -1] = frame.ravel()
            self._stacks[index] = self._next_stacks[index]
            self.reward[index] = reward[0]
            self.terminated[index], self.truncated[index] = terminated[0], truncated[0]
        ended: list[int] = np.flatnonzero(self.terminated | self.truncated).tolist()
        self.reset(ended)
        return ended

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        """ale-py cannot put a game back, so all go on from the start that they have."""
        return list(range(self.count))

    def close(self) -> None:
        self._games.clear()  # which ends their threads
