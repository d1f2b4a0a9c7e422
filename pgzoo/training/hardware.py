"""Picks a run's device and threads from the size of its update, and sets torch up for them."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.utils import deterministic

from pgzoo import tags
from pgzoo.base.errors import Refused
from pgzoo.base.limits import usable_cores
from pgzoo.base.seeds import GlobalGenerators
from pgzoo.learning.learner import Learner
from pgzoo.parts.kinds import Feed
from pgzoo.planning.plan import Plan

# Multiplications in a layer's product for each thread. With fewer, threads wait more than work.
_WORK_PER_THREAD = 2**22
_SMALLEST_THREADED_LAYER = 2**15  # weights
_MOST_THREADS = 8
# In samples × weights: the work that a CPU does in the time of a trip to a GPU and back.
_TRIP_TO_UPDATE, _TRIP_TO_ACT = 2**24, 2**22
_TYPICAL_EPISODE = 200  # steps


def suitable_threads(plan: Plan, learner: Learner, feed: Feed) -> int:
    if plan.provides(tags.WORKER_PROCESSES):
        return 1
    samples, _ = _size_of_an_update(plan, learner, feed)
    layer = max(parameter.numel() for parameter in learner.parameters())
    work = samples * layer if layer >= _SMALLEST_THREADED_LAYER else 0
    # Torch's own count follows the cores that this process may use, and OMP_NUM_THREADS.
    return max(
        1, min(work // _WORK_PER_THREAD, torch.get_num_threads(), usable_cores(), _MOST_THREADS)
    )


def suitable_device(plan: Plan, learner: Learner, feed: Feed) -> str:
    device: str = plan.options["device"]
    if device == "auto":
        samples, acts = _size_of_an_update(plan, learner, feed)
        work = samples * sum(parameter.numel() for parameter in learner.parameters())
        wanted = work >= _TRIP_TO_UPDATE + acts * _TRIP_TO_ACT or plan.env.on_gpu
        wanted &= plan.options["compile"] != "on"
        device = "cuda" if wanted and not _obstacle(plan, "cuda") else "cpu"
    elif refusal := device_refusal(plan):
        raise Refused(refusal)
    return device


def device_refusal(plan: Plan) -> str | None:
    """Why this machine cannot train on the device that the plan names."""
    device = plan.options["device"]
    obstacle = None if device in ("auto", "cpu") else _obstacle(plan, device)
    return obstacle and f"Cannot train on {device}: {obstacle}. Use --device cpu."


@contextmanager
def device_settings(device: str, plan: Plan) -> Iterator[None]:
    """On a GPU: full float32 products, and kernels that give the same bits every time."""
    with ExitStack() as undo:
        if device == "cuda":
            if plan.provides(tags.LOCKSTEP):
                torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
            cudnn: Any = torch.backends.cudnn
            for owner, name, value in (
                (torch.backends.cuda.matmul, "fp32_precision", "ieee"),
                (cudnn.conv, "fp32_precision", "ieee"),
                (cudnn.rnn, "fp32_precision", "ieee"),
                (cudnn, "benchmark", False),
                (deterministic, "fill_uninitialized_memory", False),
            ):
                undo.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
            undo.callback(torch.set_deterministic_debug_mode, torch.get_deterministic_debug_mode())
            torch.set_deterministic_debug_mode("warn")  # some kernels have no such form
        if device != "cpu":
            undo.enter_context(GlobalGenerators.including(device))
        yield


def _size_of_an_update(plan: Plan, learner: Learner, feed: Feed) -> tuple[int, float]:
    """Its samples, and how often the policy is called for each update."""
    envs = plan.options["envs"]
    shape = feed.shape or (_TYPICAL_EPISODE, envs)
    updates, samples = learner.pieces_of(shape)
    steps = feed.steps_per_update or math.prod(shape)
    return samples, steps / envs / updates


def _obstacle(plan: Plan, device: str) -> str | None:
    if plan.provides(tags.WORKER_PROCESSES):
        return f"the {plan.parts['runner']} shares its weights in the CPU's memory"
    if plan.options["precision"] != "fp32":
        return "--precision is for the CPU only"
    if not torch.get_device_module(device).is_available():
        return f"torch {torch.__version__} finds no such device"
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", 1)) if plan.provides(tags.LOCKSTEP) else 0
    if device == "cuda" and ranks > torch.cuda.device_count():
        return f"this machine has {ranks} ranks, and each needs a GPU of its own"
    if device == "mps":
        if ranks:
            return "ranks cannot exchange its tensors"
        if plan.spaces.observations.wide:
            return "it has no float64, which these observations need without --no-robust-scaling"
        if not (plan.spaces.actions.discrete or plan.spaces.actions.dtype == np.float32):
            return "it has no float64, which this environment's actions need"
    return None


@contextmanager
def torch_settings(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    # The moments of unused weights decay into denormals, which many CPUs compute slowly.
    torch.set_flush_denormal(True)
    # Once glibc has freed a block this large, it stops handing the smaller ones back to the
    # system, which would cost a page fault for every 4 KiB of every large tensor.
    torch.empty(30 * 2**20, dtype=torch.uint8)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(False)
