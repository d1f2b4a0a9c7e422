"""Spreads large kernels over torch's own OpenMP threads, for as long as that is faster.

Work is cut into as many pieces as the run has threads, whoever then does them. So the number of
threads at work can follow the clock, and a busy machine changes no result.
"""

import ctypes
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from pgzoo.base.torch_private import inference_mode
from pgzoo.compiler.program import Call

RAISED = 3  # the fault of a `Callback`
_WINDOW = 0.02  # seconds of work in one timing
_WINDOWS_BETWEEN_TRIES = 50


@cache
def openmp() -> Any:
    """The library that torch has loaded for its threads, if that can be reached."""
    with suppress(AttributeError, OSError, TypeError):
        library = ctypes.CDLL(None)
        return library if library.GOMP_parallel and library.omp_set_num_threads else None
    return None


def spans(length: int, count: int, multiple: int) -> list[tuple[int, int]]:
    """The start and the length of up to `count` nearly equal pieces."""
    units = -(-length // multiple)
    edges = sorted({min(length, units * index // count * multiple) for index in range(count + 1)})
    return [(start, end - start) for start, end in pairwise(edges)]


class Pace:
    """Runs a step on all the threads or on one. Threads that share a core wait for each other."""

    def __init__(self, threads: int) -> None:
        self.threads, self._most = ctypes.c_int32(threads), threads
        self._seconds = {threads: 0.0, 1: 0.0}  # for a call, in the latest window of each
        self._spent, self._calls, self._windows = 0.0, 0, 0

    def run(self, step: Callable[[], object]) -> None:
        began = time.perf_counter()
        step()
        self._spent += time.perf_counter() - began
        self._calls += 1
        if self._spent > _WINDOW:
            self._seconds[self.threads.value] = self._spent / self._calls
            self._spent, self._calls, self._windows = 0.0, 0, self._windows + 1
            faster, slower = sorted(self._seconds, key=self._seconds.__getitem__)
            # The first windows are slow with cold caches, so tries begin close together.
            tries = self._windows in (3, 8) or self._windows % _WINDOWS_BETWEEN_TRIES == 0
            self.threads.value = slower if tries else faster


class Callback:
    """One of torch's kernels, on a single thread, in a form that native code can call."""

    def __init__(self, kernel: Callable[[], object], errors: list[BaseException]) -> None:
        def call(_: object) -> int:
            before = torch.get_num_threads()
            try:
                openmp().omp_set_num_threads(1)
                with inference_mode(True):
                    kernel()
            except BaseException as error:
                errors.append(error)
                return RAISED
            finally:
                openmp().omp_set_num_threads(before)
            return 0

        self._function = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(call)
        self.address = address_of(self._function)


def address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def convolution_in_pieces(
    call: Call, results: list[Tensor], threads: int
) -> tuple[list[tuple[Call, list[Tensor]]], list[tuple[Tensor, Tensor]]] | None:
    """Calls on pieces of the batch, and each result that is the sum of a tensor's rows."""
    backward = call.name == "aten.convolution_backward.default"
    if not backward and call.name != "aten.convolution.default":
        return None
    if backward and len(results) != sum(call.args[-1]):
        return None
    batched, weight = call.args[: 1 + backward], call.args[1 + backward]
    work = (batched[0] if backward else results[0]).numel() * math.prod(weight.shape[1:])
    pieces = spans(len(batched[0]), max(1, min(threads, work >> 22)), 1)
    whole = 1 if not backward or call.args[-1][0] else 0  # results that have the batch
    sums = [(result, result.new_empty(len(pieces), *result.shape)) for result in results[whole:]]
    calls = [
        (
            call._replace(
                args=(*(t.narrow(0, *span) for t in batched), *call.args[len(batched) :])
            ),
            [*(t.narrow(0, *span) for t in results[:whole]), *(rows[index] for _, rows in sums)],
        )
        for index, span in enumerate(pieces)
    ]
    return calls, sums
