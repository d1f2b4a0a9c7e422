"""Resets with a seed, and tells Gymnasium's API from that of Gym 0.21."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import gymnasium as gym

from pgzoo.base.errors import Refused
from pgzoo.base.signatures import signature_of
from pgzoo.envs.wrappers import Env, layers_of

NEW_STEP = "must return observation, reward, terminated, truncated, info"


def reset_with_seed(env: Env, seed: int) -> Any:
    """The spaces are seeded too, for an environment that samples them.

    Afterwards they draw from the environment's own generator, which a checkpoint saves.
    """
    spaces = [
        each
        for layer in layers_of(env)
        for name in ("observation_space", "action_space")
        for each in _within(getattr(layer, name))
    ]
    _lend(gym.utils.seeding.np_random(seed + 2**32)[0], spaces)
    result = env.reset(seed=seed)
    _lend(env.unwrapped.np_random, spaces)
    return result


def observation_of(result: object) -> Any:
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise TypeError("reset() must return observation, info")
    return result[0]


def refuse_old_api(env: Any, name: str) -> None:
    takes_seed = True
    with suppress(AttributeError, TypeError, ValueError):
        parameters = signature_of(getattr(env, "unwrapped", env).reset).parameters.values()
        takes_seed = any(p.name == "seed" or p.kind is p.VAR_KEYWORD for p in parameters)
    if not takes_seed:
        raise Refused(
            f"'{name}' has the API of Gym 0.21. Under Gymnasium's, it subclasses gymnasium.Env, "
            "reset(self, *, seed=None, options=None) must return observation, info, and "
            f"step(self, action) {NEW_STEP}."
        )


def _within(space: Any) -> Iterator[Any]:
    yield space
    children = getattr(space, "spaces", ())
    for child in children.values() if isinstance(children, dict) else children:
        yield from _within(child)


def _lend(generator: Any, spaces: list[Any]) -> None:
    if hasattr(generator, "bit_generator"):
        for space in spaces:
            space._np_random = generator  # a space has no setter for it
