"""Finds simulators of which only one instance can run at a time."""

import random
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from pgzoo.base.errors import Refused
from pgzoo.envs.forms import Form
from pgzoo.envs.loop import LoopBatch
from pgzoo.envs.source import EnvSource
from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces

CANNOT_BE_MADE_TWICE = "cannot be made twice at once"
SHARES_ITS_STATE = "shares its state with its other instances"
_STEPS = 9


def why_exclusive(source: EnvSource, spaces: Spaces) -> str:
    """Nothing, if two instances work side by side, or if that cannot be told."""
    creator = getattr(source.maker, "entry_point", source.maker)
    if source.form != Form.SINGLE:
        return ""
    if source.family or str(getattr(creator, "__module__", "")).startswith("gymnasium.envs."):
        return ""
    with ExitStack() as stack:
        for module, get, put in (
            ("random", "getstate", "setstate"),
            ("numpy.random", "get_state", "set_state"),
            ("torch", "get_rng_state", "set_rng_state"),
        ):
            if found := sys.modules.get(module):
                stack.callback(getattr(found, put), getattr(found, get)())
        first = stack.enter_context(closing(LoopBatch(source, spaces, [1], None)))
        try:
            second = LoopBatch(source, spaces, [2], None)
        except Refused as error:
            return f"{CANNOT_BE_MADE_TWICE} ({str(error).partition(': ')[2]})"
        stack.callback(second.close)
        if second.envs[0].unwrapped is first.envs[0].unwrapped:
            return ""  # a batch refuses this in its own words

        def disturb(turn: int) -> None:
            second.reset_with([turn]) if turn % 3 == 0 else second.step(
                _some_action(second, -turn), [0]
            )

        try:
            alone = _play(first, lambda turn: None)
            disturbed = _play(first, disturb)
            return SHARES_ITS_STATE if disturbed != alone == _play(first, lambda turn: None) else ""
        except Exception, SystemExit:  # training reports it, with its step
            return ""


def _play(envs: LoopBatch, before_each_step: Callable[[int], None]) -> list[bytes]:
    _seed_globals(0)
    envs.reset_with([1])
    seen = []
    for turn in range(_STEPS):
        before_each_step(turn)
        _seed_globals(turn)  # drawing from a global generator is no harm
        envs.step(_some_action(envs, turn), [0])
        seen.append(envs.next_observation.tobytes() + envs.reward.tobytes())
    return seen


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)


def _some_action(envs: LoopBatch, turn: int) -> Array:
    """A legal one, which depends only on the turn and the mask."""
    observations, actions = envs.spaces.observations, envs.spaces.actions
    generator = np.random.default_rng(abs(turn) * 2 + (turn < 0))
    scores = 1 + generator.random(sum(actions.counts))
    if observations.mask is not None:
        scores *= observations.values(envs.observation)[0, observations.mask.columns]
    row = generator.uniform(-1, 1, actions.size)
    for index, choices in enumerate(np.split(scores, np.cumsum(actions.counts))[:-1]):
        row[index] = actions.low[index] + choices.argmax()
    return row.clip(actions.low, actions.high).astype(actions.dtype).reshape(1, *actions.shape)
