"""An environment as the stack of wrappers that it is."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import gymnasium as gym

Env = gym.Env[Any, Any]


def layers_of(env: Any) -> Iterator[Any]:
    """From the outermost wrapper to the environment itself."""
    while isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield env
        env = env.env
    yield env


def has_wrapper(env: Env, kind: type) -> bool:
    return any(isinstance(layer, kind) for layer in layers_of(env))


def close_quietly(env: Env) -> None:
    """Many environments cannot close before their first reset, and no result depends on it."""
    with suppress(Exception):
        env.close()
