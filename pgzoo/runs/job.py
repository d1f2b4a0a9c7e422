"""A plan made ready to train: what a runner is given, and hands to its workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.errors import Refused
from pgzoo.learning import layers
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.contracts import verify_parts
from pgzoo.learning.learner import Learner
from pgzoo.learning.trials import trial_shape
from pgzoo.parts import Feed
from pgzoo.planning.plan import Plan
from pgzoo.runs.compilation import FastSteps
from pgzoo.runs.events import Listener
from pgzoo.seeds import own_streams

# Multiplications in a layer's product for each thread. With fewer, threads wait more than work.
_WORK_PER_THREAD = 2**22
_SMALLEST_THREADED_LAYER = 2**15  # weights
_MOST_THREADS = 8
_TYPICAL_EPISODE = 200  # steps


class Job:
    """It writes what it decides for `threads` and `compile` into the plan, for the run's config.

    A job pickles without its learner: a worker builds its own `in_worker`.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.fast = FastSteps()
        with _torch_settings(threads=1):  # so that the first weights do not depend on the cores
            self.learner = Learner(plan)
        self._feed: Feed = Assembly(plan, self.learner.parts).part("feed")
        plan.options["threads"] = plan.options["threads"] or self._suitable_threads()

    def prepare(self, emit: Listener) -> None:
        """Try the parts, then make their steps fast."""
        with own_streams(0):
            verify_parts(self.plan, Learner(self.plan), trial_shape(self.learner, self._feed.shape))
            self.fast.prepare(self.plan, self.learner, self._feed, emit)

    def share(self) -> list[Tensor]:
        """Move the learner's state to shared memory."""
        if stray := self.learner.weights_without_optimizer():
            raise Refused(
                f"Workers share only the weights that make_optimizer trains, and {stray[0]} is not "
                "among them. Hand it to make_optimizer, or freeze it."
            )
        return [tensor.share_memory_().detach() for tensor in self.learner.shared_tensors()]  # type: ignore[no-untyped-call]

    @contextmanager
    def in_worker(self, shared: list[Tensor]) -> Iterator[None]:
        """In a worker process, train on what `share` returned."""
        with self.training():
            self.learner = Learner(self.plan)
            self.learner.adopt(shared)
            yield

    @contextmanager
    def training(self) -> Iterator[None]:
        options = self.plan.options
        with _torch_settings(options["threads"]), layers.precision(options["precision"]):
            yield

    def _suitable_threads(self) -> int:
        if self.plan.provides(tags.WORKER_PROCESSES):
            return 1
        shape = self._feed.shape or (_TYPICAL_EPISODE, self.plan.options["envs"])
        layer = max(parameter.numel() for parameter in self.learner.parameters())
        work = self.learner.pieces_of(shape)[1] * layer if layer >= _SMALLEST_THREADED_LAYER else 0
        # Torch's own count follows the cores that this process may use, and OMP_NUM_THREADS.
        return max(1, min(work // _WORK_PER_THREAD, torch.get_num_threads(), _MOST_THREADS))

    def __getstate__(self) -> dict[str, Any]:
        return {"plan": self.plan, "fast": self.fast}


@contextmanager
def _torch_settings(threads: int) -> Iterator[None]:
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
