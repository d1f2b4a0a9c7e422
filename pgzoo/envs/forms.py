"""Tells apart the four forms of an environment, and reads the spaces of the batched ones."""

import inspect
import sys
from collections.abc import Mapping
from contextlib import suppress
from enum import StrEnum
from typing import Any

import gymnasium as gym
from gymnasium.spaces import Dict
from gymnasium.vector import AutoresetMode, VectorEnv

from pgzoo.base.errors import Refused
from pgzoo.base.signatures import signature_of
from pgzoo.envs.tensor_env import TensorEnv
from pgzoo.parts.observations import MASK_KEY


class Form(StrEnum):
    SINGLE = "a Gymnasium environment"
    VECTOR = "a vector environment"
    TENSOR = "a TensorEnv"
    PARALLEL = "a multi-agent environment"


def form_of(env: Any, name: str) -> Form:
    if isinstance(env, TensorEnv):
        return Form.TENSOR
    # Isaac Lab's are of the class Env, and have this flag.
    if isinstance(env, VectorEnv) or getattr(
        getattr(env, "unwrapped", None), "is_vector_env", False
    ):
        return Form.VECTOR
    if zoo := sys.modules.get("pettingzoo"):
        if isinstance(env, zoo.ParallelEnv):
            return Form.PARALLEL
        if isinstance(env, zoo.AECEnv):
            raise Refused(
                f"The agents of '{name}' take turns, and pgzoo trains only agents that act at "
                "once. If it has a parallel form, give that: most modules call it parallel_env."
            )
    return Form.SINGLE


def takes_a_count(maker: Any) -> bool:
    """Whether it is to be called with `num_envs`."""
    if (
        inspect.isclass(maker)
        and issubclass(maker, gym.Env)
        and not hasattr(maker, "is_vector_env")
    ):
        return False
    with suppress(TypeError, ValueError):
        return "num_envs" in signature_of(maker).parameters
    return False


def autoreset_mode(env: Any) -> AutoresetMode:
    mode = (getattr(env, "metadata", None) or {}).get("autoreset_mode")
    # Isaac Lab's and ManiSkill's may declare none, but have these flags.
    if mode is None and not (
        getattr(env.unwrapped, "is_vector_env", False) or getattr(env, "auto_reset", False)
    ):
        modes = ", ".join(each.name for each in AutoresetMode)
        raise ValueError(
            "it does not say when it resets its copies. Set metadata['autoreset_mode'] to a "
            f"gymnasium.vector.AutoresetMode: one of {modes}"
        )
    return AutoresetMode(mode or AutoresetMode.SAME_STEP)


def spaces_of_one(env: Any, form: Form, name: str) -> list[Any]:
    """The observation space and the action space of one copy, or of one agent."""
    names = ("observation_space", "action_space")
    if form == Form.PARALLEL:
        return [_shared_space(env, side, name) for side in names]
    names = (f"single_{names[0]}", f"single_{names[1]}") if form == Form.VECTOR else names
    owners = [env, env.unwrapped] if form == Form.VECTOR else [env]
    spaces = [next((getattr(o, n) for o in owners if hasattr(o, n)), None) for n in names]
    for attribute, space in zip(names, spaces, strict=True):
        if not isinstance(space, gym.Space):
            raise Refused(f"The environment '{name}' must set {attribute} to a space.")
    return spaces


def mask_source(env: Any, space: gym.Space[Any], info: Mapping[str, Any]) -> str:
    """Where the environment gives its mask of legal actions, if it does. `info` is from a reset."""
    if isinstance(space, Dict) and MASK_KEY in space.spaces:
        return "observation"
    if isinstance(env, VectorEnv):
        copies = getattr(env.unwrapped, "envs", [])
        has_method = hasattr(env.unwrapped, "action_masks")
        has_method |= any(each.has_wrapper_attr("action_masks") for each in copies[:1])
    else:
        has_method = isinstance(env, gym.Env) and env.has_wrapper_attr("action_masks")
    return "method" if has_method else "info" if MASK_KEY in info else ""


def first_tensor(observation: Any) -> Any:
    """A torch tensor in it, if there is one."""
    if isinstance(observation, Mapping | tuple):
        members = observation.values() if isinstance(observation, Mapping) else observation
        return next((found for m in members if (found := first_tensor(m)) is not None), None)
    torch = sys.modules.get("torch")
    return observation if torch and isinstance(observation, torch.Tensor) else None


def _shared_space(env: Any, side: str, name: str) -> Any:
    first, *others = env.possible_agents
    space_of = getattr(env, side)
    for agent in others:
        if space_of(agent) != space_of(first):
            raise Refused(
                f"The agents of '{name}' share one policy, so they need one {side}. {first!r} has "
                f"{space_of(first)}, and {agent!r} has {space_of(agent)}."
            )
    return space_of(first)
