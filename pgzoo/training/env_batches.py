"""Picks the way in which a plan's environments are stepped."""

from collections.abc import Sequence
from typing import Any

from gymnasium.envs.registration import EnvSpec

from pgzoo import tags
from pgzoo.base.errors import Refused, blame
from pgzoo.envs.batch import EnvBatch
from pgzoo.envs.forms import Form
from pgzoo.envs.loop import LoopBatch
from pgzoo.envs.parallel_batch import ParallelBatch
from pgzoo.envs.source import EnvSource
from pgzoo.envs.subprocesses import SubprocessBatch
from pgzoo.envs.tensor_batch import TensorBatch
from pgzoo.envs.tensor_env import TensorEnv
from pgzoo.envs.vector_batch import VectorBatch
from pgzoo.learning.assembly import Assembly
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.plan import Plan

_FEWEST_ON_A_GPU = 256  # copies of a tensor environment. Fewer step faster on the CPU.


def make_batch(
    plan: Plan, seeds: Sequence[int], cap: int | None, scoring: bool = False
) -> EnvBatch:
    """For `scoring`, an id is played in Gymnasium's single form, unless a plugin has a twin."""
    env, spaces, part = plan.env, plan.spaces, plan.native_env
    device = "cpu" if scoring else env_device(plan)
    if processes := plan.options["env_processes"]:
        return SubprocessBatch(env, spaces, seeds, cap, processes)
    if part and tags.TENSOR_FORM not in part.provides:
        batch: EnvBatch = Assembly(plan, spaces=spaces, seeds=seeds).build(part)
        return batch
    if part and not scoring:
        with blame(Refused, f"Could not build the {part.full_name}"):
            return TensorBatch(_tensor_form(plan), spaces, len(seeds), cap, device)
    if plan.options["native_envs"] and (vector_form := env.vector_form):
        return vector_form(spaces, seeds, cap)
    if plan.options["native_envs"] and not scoring:
        return VectorBatch(
            env.as_vector().build(len(seeds)), spaces, seeds[0], cap, tracked=env.tracked
        )
    return batch_of(env, spaces, seeds, cap, device)


def batch_of(
    env: EnvSource, spaces: Spaces, seeds: Sequence[int], cap: int | None, device: str = "cpu"
) -> EnvBatch:
    """The environment in its own form."""
    with blame(Refused, f"Could not make the environment '{env.name}'"):
        if env.form == Form.TENSOR:
            return TensorBatch(env.build(), spaces, len(seeds), cap, device)
        if env.form == Form.VECTOR:
            return VectorBatch(env.build(len(seeds)), spaces, seeds[0], cap, device, env.tracked)
        if env.form == Form.PARALLEL:
            return ParallelBatch(env.build, spaces, seeds, cap, env.tracked)
    return LoopBatch(env, spaces, seeds, cap)


def episode_cap(plan: Plan) -> int | None:
    """In training, only a feed of whole episodes needs one."""
    return plan.options["episode_cap"] if plan.provides(tags.WHOLE_EPISODES) else None


def is_tensor_code(plan: Plan) -> bool:
    part = plan.native_env
    return plan.env.form == Form.TENSOR or bool(part and tags.TENSOR_FORM in part.provides)


def fits_a_gpu(plan: Plan) -> bool:
    """Whether its environments would step on CUDA, if it learned there."""
    return plan.env.on_gpu or (is_tensor_code(plan) and plan.options["envs"] >= _FEWEST_ON_A_GPU)


def env_device(plan: Plan) -> str:
    return "cuda" if plan.options["device"] == "cuda" and fits_a_gpu(plan) else "cpu"


def _tensor_form(plan: Plan) -> TensorEnv:
    spec = plan.env.maker
    assert plan.native_env and isinstance(spec, EnvSpec)
    arguments: dict[str, Any] = {"max_episode_steps": None, **spec.kwargs, **plan.env.args}
    limit = arguments.pop("max_episode_steps") or spec.max_episode_steps
    env: TensorEnv = plan.native_env.load()(**arguments)
    env.max_episode_steps = limit if limit and limit > 0 else None
    return env
