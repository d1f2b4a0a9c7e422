"""A plan made ready to train: what a runner is given, and hands to its workers."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

from torch import Tensor

from pgzoo.base.errors import Refused
from pgzoo.base.seeds import own_streams
from pgzoo.compiler import layers
from pgzoo.compiler.assumptions import Watch
from pgzoo.compiler.native.machine import Built, machine_if
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.contracts import verify_parts
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import trial_shape
from pgzoo.parts.batches import Rollout
from pgzoo.parts.kinds import Feed
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.events import Compiling, Listener, Notice
from pgzoo.training.compilation import FastSteps, Record
from pgzoo.training.hardware import (
    device_settings,
    suitable_device,
    suitable_threads,
    torch_settings,
)

_MOST_SHARED_BUILDS = 64  # the latest modules of native code, which workers need not build again


class Job:
    """Its `plan` has what was asked for until `prepare`, and then what was chosen for this machine.

    A job pickles without its learner: a worker builds its own `in_worker`.
    """

    def __init__(self, plan: Plan, fast: FastSteps | None = None) -> None:
        """`fast` is from an earlier job, whose plan differed only in its seed."""
        self.plan, self._is_tried = plan, fast is not None
        self.fast = fast or FastSteps()
        self._built: list[Built] = []
        self.deadline = math.inf
        """By `time.time`, when training is to end."""
        self.demos: Rollout | None = None
        """For the feed, at the start of a new run."""
        self.is_left_alone = False
        """Whether only pgzoo's own code runs between a trainer's turns, and no watch is due."""
        self._until_trained = ExitStack()
        with torch_settings(threads=1):  # so that the first weights do not depend on the cores
            self.learner = Learner(plan)
        self._feed: Feed = Assembly(plan, self.learner.parts).part("feed")
        self.threads: int = plan.options["threads"] or suitable_threads(
            plan, self.learner, self._feed
        )

    def prepare(self, emit: Listener) -> None:
        """Try the parts, move them to the run's device, and make their steps fast."""
        device = suitable_device(self.plan, self.learner, self._feed)
        plan = self.plan.with_options(threads=self.threads, device=device)
        self._until_trained.enter_context(device_settings(device, plan))
        self.learner.move_to(device)
        if not self._is_tried:
            with own_streams(0):
                verify_parts(plan, Learner(plan), trial_shape(self.learner, self._feed.shape))
                if plan.options["compile"] == "on":
                    emit(Compiling())
                self.fast.prepare(plan, self._feed)
        for text in self.fast.notices:
            emit(Notice(text))
        self.plan = plan

    def require_optimizers(self) -> None:
        """Processes learn together only through the optimizers that the core makes."""
        if stray := self.learner.weights_without_optimizer():
            raise Refused(
                f"Workers share only the weights that make_optimizer trains, and {stray[0]} is not "
                "among them. Hand it to make_optimizer, or freeze it."
            )

    def share(self) -> list[Tensor]:
        """Move the learner's state to shared memory."""
        self.require_optimizers()
        roots: list[tuple[Record, object]] = [(each, self.learner) for each in self.fast.updates]
        roots += [(self.fast.act, (self.learner.agent,))] if self.fast.act else []
        self._watch = Watch(chain(*(record.assumptions.places(root) for record, root in roots)))
        return [tensor.share_memory_().detach() for tensor in self.learner.shared_tensors()]  # type: ignore[no-untyped-call]

    def unshared_changes(self) -> list[str]:
        """A notice, once, if a callback has changed a Python value that the workers' steps read."""
        if place := self._watch.change():
            self._watch = Watch([])
            return [
                f"{place} has changed, but each worker has its own copy and will not see that. "
                "Keep it in a buffer of the part, which workers share."
            ]
        return []

    @contextmanager
    def in_worker(self, shared: list[Tensor]) -> Iterator[None]:
        """In a worker process, train on what `share` returned."""
        with self.training():
            if machine := machine_if(self.plan.is_native):
                machine.adopt(self._built)
            self.learner = Learner(self.plan)
            self.learner.adopt(shared)
            yield

    @contextmanager
    def training(self) -> Iterator[None]:
        with (
            torch_settings(self.threads),
            layers.precision(self.plan.options["precision"]),
            ExitStack() as self._until_trained,
        ):
            yield

    def __getstate__(self) -> dict[str, Any]:
        names = ("plan", "fast", "threads", "is_left_alone", "deadline", "demos")
        machine = machine_if(self.plan.is_native)
        built = machine.built[-_MOST_SHARED_BUILDS:] if machine else []
        return {name: vars(self)[name] for name in names} | {"_built": built}
