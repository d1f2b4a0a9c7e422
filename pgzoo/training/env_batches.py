"""Picks the way in which a plan's environments are stepped."""

from collections.abc import Sequence

from pgzoo.envs.batch import EnvBatch
from pgzoo.envs.loop import LoopBatch
from pgzoo.envs.subprocesses import SubprocessBatch
from pgzoo.learning.assembly import Assembly
from pgzoo.planning.plan import Plan


def make_batch(plan: Plan, seeds: Sequence[int], cap: int | None) -> EnvBatch:
    if processes := plan.options["env_processes"]:
        return SubprocessBatch(plan.env, plan.spaces, seeds, cap, processes)
    if plan.native_env is not None:
        batch: EnvBatch = Assembly(plan, spaces=plan.spaces, seeds=seeds).build(plan.native_env)
        return batch
    if plan.options["native_envs"] and (vector_form := plan.env.vector_form):
        return vector_form(plan.spaces, seeds, cap)
    return LoopBatch(plan.env, plan.spaces, seeds, cap)
