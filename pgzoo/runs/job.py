"""A plan made ready to train: what a runner is given, and hands to its workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pgzoo.learning.learner import Learner
from pgzoo.planning.plan import Plan


class Job:
    """Pickles without its learner. A worker builds its own, and `adopt`s the shared tensors."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.threads: int = plan.options["threads"] or 1
        with self.tuned_torch():
            self.learner = Learner(plan)

    def share(self) -> list[Tensor]:
        """Move the learner's state to shared memory."""
        return [tensor.share_memory_().detach() for tensor in self.learner.shared_tensors()]  # type: ignore[no-untyped-call]

    def adopt(self, shared: list[Tensor]) -> None:
        """In a worker process, take up what `share` returned."""
        self._tune_torch()
        self.learner = Learner(self.plan)
        self.learner.adopt(shared)

    @contextmanager
    def tuned_torch(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        self._tune_torch()
        try:
            with torch.enable_grad():  # type: ignore[no-untyped-call]
                yield
        finally:
            torch.set_num_threads(threads)
            torch.set_flush_denormal(False)

    def _tune_torch(self) -> None:
        torch.set_num_threads(self.threads)
        # The moments of unused weights decay into denormals, which many CPUs compute slowly.
        torch.set_flush_denormal(True)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "learner"}
