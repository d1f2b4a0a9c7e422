"""Every random stream of a run, derived from its one seed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np
import torch

NATIVE_GENERATOR = torch.zeros((), dtype=torch.int64)
"""The state from which native code draws, since it cannot call torch's generator."""
_gpus_in_use: list[str] = []


class Stream(IntEnum):
    WEIGHTS = 0
    ACTIONS = 1
    ENVS = 2
    EVALUATION = 3
    DEMONSTRATIONS = 4


def derive_seed(seed: int, *key: int) -> int:
    """An independent seed for each key. `seed + i` would make neighbouring runs overlap."""
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0])


class DerivedSeeds(Sequence[int]):
    """One for each of `count` environments, worked out only if it is asked for."""

    def __init__(self, count: int, seed: int, *key: int) -> None:
        self._indices, self._key = range(count), (seed, *key)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in self._indices[index]]
        return derive_seed(*self._key, self._indices[index])


class GlobalGenerators:
    """The generators of torch, NumPy and Python, which parts and environments draw from."""

    @staticmethod
    @contextmanager
    def including(gpu: str) -> Iterator[None]:
        """A GPU has its own, which is left as it was found. Asking for it starts the GPU."""
        module = torch.get_device_module(gpu)
        before = module.get_rng_state()
        _gpus_in_use.append(gpu)
        try:
            yield
        finally:
            _gpus_in_use.remove(gpu)
            module.set_rng_state(before)

    @staticmethod
    def seed(seed: int) -> None:
        torch.default_generator.manual_seed(derive_seed(seed, 0))
        for name in _gpus_in_use:
            torch.get_device_module(name).manual_seed(derive_seed(seed, 3))
        NATIVE_GENERATOR.fill_(derive_seed(seed, 4) << 31 ^ derive_seed(seed, 5))
        np.random.seed(derive_seed(seed, 1))
        random.seed(derive_seed(seed, 2))

    @staticmethod
    def state_dict() -> dict[str, Any]:
        version, words, spare = random.getstate()
        return {
            "torch": torch.get_rng_state(),
            **{name: torch.get_device_module(name).get_rng_state() for name in _gpus_in_use},
            "native": int(NATIVE_GENERATOR),
            "numpy": np.random.get_state(legacy=False),
            "python": [version, np.array(words), spare],
        }

    @staticmethod
    def load_state_dict(state: dict[str, Any]) -> None:
        version, words, spare = state["python"]
        torch.set_rng_state(state["torch"])
        for name in state.keys() & _gpus_in_use:
            torch.get_device_module(name).set_rng_state(state[name])
        NATIVE_GENERATOR.fill_(state.get("native", int(NATIVE_GENERATOR)))
        np.random.set_state(state["numpy"])
        random.setstate((version, tuple(words.tolist()), spare))


@contextmanager
def own_streams(seed: int | None = None) -> Iterator[None]:
    """Leave the global generators as they were found, so that the caller's draws do not change."""
    before = GlobalGenerators.state_dict()
    try:
        if seed is not None:
            GlobalGenerators.seed(seed)
        yield
    finally:
        GlobalGenerators.load_state_dict(before)
