"""Makes an environment once, to learn its form and its spaces."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym

from pgzoo.base.errors import Refused, blame
from pgzoo.envs.forms import Form, autoreset_mode, first_tensor, form_of, mask_source, spaces_of_one
from pgzoo.envs.resetting import observation_of, reset_with_seed
from pgzoo.envs.source import EnvSource
from pgzoo.envs.wrappers import close_quietly, has_wrapper, layers_of
from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.leaves import without_keys
from pgzoo.parts.observations import needs_float64
from pgzoo.parts.spaces import Spaces

_TRIAL_COUNT = 2
_NORMALISERS = [
    getattr(module, name)
    for module in (gym.wrappers, gym.wrappers.vector)
    for name in ("NormalizeObservation", "NormalizeReward")
]


def inspected(
    source: EnvSource, masks: bool = True, exact: bool = True
) -> tuple[EnvSource, Spaces]:
    """With `exact`, observations that need float64 get it."""
    env = source.build(_TRIAL_COUNT)
    try:
        return _inspected(source, env, masks, exact)
    finally:
        close_quietly(env)


def _inspected(source: EnvSource, env: Any, masks: bool, exact: bool) -> tuple[EnvSource, Spaces]:
    name, form = source.name, form_of(env, source.name)
    observation_space, action_space = spaces_of_one(env, form, name)
    observation_space = without_keys(observation_space, source.hidden, "--hide")
    for wrapper in _NORMALISERS:
        if has_wrapper(env, wrapper):
            raise Refused(
                f"Remove {wrapper.__name__} from '{name}'. Evaluation and the saved agent "
                "would lack its statistics, and pgzoo scales observations and rewards itself."
            )
    observation: Any = None
    info: dict[str, Any] = {}
    with suppress(Exception):  # the run's own first reset reports it, with the cause
        observation, info = _first_sight(env, form)
    renders = form == Form.SINGLE and "human" in (env.metadata or {}).get("render_modes", ())
    source = replace(source, form=form, time_limit=_time_limit(env), renders=renders)
    if form == Form.PARALLEL:
        source = replace(source, agents=len(env.possible_agents))
    if form == Form.VECTOR:
        with blame(Refused, f"Cannot use the environment '{name}'"):
            autoreset_mode(env)
            count = getattr(env, "num_envs", None) or env.unwrapped.num_envs
        fixed = 0 if source.takes_a_count and count == _TRIAL_COUNT else count
        on_gpu = getattr(first_tensor(observation), "is_cuda", False)
        source = replace(source, fixed_count=fixed, on_gpu=on_gpu)
    maskable = masks and ActionLayout(action_space).counts
    found = mask_source(env, observation_space, info) if maskable else ""
    wide = exact and needs_float64(observation_space, observation)
    return source, Spaces(observation_space, action_space, found, wide)


def _time_limit(env: Any) -> int | None:
    found = [getattr(each, "_max_episode_steps", None) for each in layers_of(env)]
    found.append(getattr(env, "max_episode_steps", None))
    return min((limit for limit in found if isinstance(limit, int)), default=None)


def _first_sight(env: Any, form: Form) -> tuple[Any, Any]:
    if form == Form.TENSOR:
        return None, {}
    result = reset_with_seed(env, 0) if form == Form.SINGLE else env.reset(seed=0)
    observation, info = observation_of(result), result[1]
    if form == Form.PARALLEL:
        return observation[env.agents[0]], info.get(env.agents[0], {})
    return observation, info
