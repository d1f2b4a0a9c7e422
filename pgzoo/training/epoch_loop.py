"""Repeats the updates of an epoch without their Python, as `cycle` does for whole iterations."""

import time
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pgzoo.compiler.listing import Listing
from pgzoo.compiler.loops import Loop
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.steps import repeated
from pgzoo.training.actor import not_finite
from pgzoo.training.live_steps import Results

_SETTLED_AFTER = 24  # updates, by which all their steps have been built
_MOST_SECONDS = 0.05


class EpochLoop:
    """`update` gathers the next minibatch and learns from it."""

    def __init__(
        self, update: Callable[[], Results], norms: Sequence[Tensor], machine: Machine | None
    ) -> None:
        self._update, self._norms, self._machine = update, norms, machine
        self._source: object = None
        self._loop: Loop | None = None
        self._alike = 0

    def run(self, source: object, most: int) -> tuple[int, Results]:
        """Up to `most` updates. Those from one `source` are alike, unless it is None."""
        if source is None or source is not self._source:
            self._source, self._loop, self._alike = source, None, 0
        if self._loop:
            return self._loop.run(min(most, self._most)), self._results
        self._alike += 1
        if self._alike != _SETTLED_AFTER:
            return 1, self._update()
        listing, began = Listing(), time.perf_counter()
        with Listing.into(listing):
            self._results: Results = self._update()
        self._most: int = int(_MOST_SECONDS / (time.perf_counter() - began))
        if listing.is_whole and self._norms and self._most > 1:
            halt, stop = (
                torch.zeros((), dtype=torch.bool),
                self._results.get("stop", torch.zeros(())),
            )
            close = repeated(
                lambda: halt.copy_(not_finite(*self._norms).logical_or(stop)), self._machine
            )
            self._loop = Loop([[*listing.calls, close]], halt, self._machine)
        return 1, self._results
