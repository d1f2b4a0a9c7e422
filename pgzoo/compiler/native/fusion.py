"""Joins neighbouring maps into one loop, and drops the stores that nothing reads."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from torch import Tensor

from pgzoo.compiler.native.primitives import Kernel, Map, Product, View
from pgzoo.compiler.program import Call

_LOOK_BACK = 48  # kernels
_LARGEST = 400  # values in a kernel
_TINY = 4  # elements


@dataclass(eq=False)
class Foreign:
    """A call that torch runs, whole or in pieces. It may read and write all of these buffers."""

    buffers: set[int]
    work: list[tuple[Call, list[Tensor]]]
    in_pieces: bool = False


Step = Kernel | Foreign


class _Placed:
    def __init__(self, step: Step) -> None:
        self.step = step
        if isinstance(step, Foreign):
            self.written = self.touched = step.buffers
        else:
            self.written = {view.buffer for view in step.writes()}
            self.touched = self.written | {view.buffer for view in step.reads()}

    def must_precede(self, later: _Placed) -> bool:
        if self.written.isdisjoint(later.touched) and self.touched.isdisjoint(later.written):
            return False
        first, second = self.step, later.step
        return (
            isinstance(first, Foreign)
            or isinstance(second, Foreign)
            or any(_clashes(first, second))
        )


def fuse(steps: Iterable[Step]) -> list[Step]:
    """Each map moves back to the last kernel that it depends on, and joins that if it can."""
    placed: list[_Placed] = []
    for step in steps:
        new = _Placed(step)
        if type(step) is not Map:
            placed.append(new)
            continue
        start, limit = len(placed), max(0, len(placed) - _LOOK_BACK)
        while start > limit and not placed[start - 1].must_precede(new):
            start -= 1
        for index in range(max(0, start - 1), len(placed)):
            host = placed[index].step
            # A product is joined only by its own users, so that equal products stay equal.
            wanted = type(host) is Map or (index < start and placed[index].must_precede(new))
            if wanted and isinstance(host, Map) and _join(host, step):
                placed[index].written |= new.written
                placed[index].touched |= new.touched
                break
        else:
            # Work on single numbers goes early, where it does not part the large maps that use it.
            placed.insert(start if math.prod(step.shape) <= _TINY else len(placed), new)
    return [each.step for each in placed]


def without_dead_stores(steps: list[Step], lasting: set[int]) -> list[Step]:
    """`lasting` are the buffers that outlive the step."""
    kept: list[Step] = []
    needed = set(lasting)
    for step in reversed(steps):
        if isinstance(step, Foreign):
            needed |= step.buffers
        else:
            step.stores = [store for store in step.stores if store.view.buffer in needed]
            if not step.stores:
                continue
            step.take_stock()
            needed |= {view.buffer for view in step.reads()}
        kept.append(step)
    return kept[::-1]


def _clashes(first: Kernel, second: Kernel) -> Iterable[tuple[View, View]]:
    """The pairs of views, one of each, that overlap, and of which at least one is written."""
    for ours, theirs in (
        (first.writes(), second.reads() + second.writes()),
        (first.reads(), second.writes()),
    ):
        yield from ((a, b) for a in ours for b in theirs if a.buffer == b.buffer and a.overlaps(b))


def _join(host: Map, guest: Map) -> bool:
    if host.size + guest.size > _LARGEST or math.prod(host.shape) != math.prod(guest.shape):
        return False
    if not (
        _reshape(guest, host.shape) or (type(host) is not Product and _reshape(host, guest.shape))
    ):
        return False
    if not all(a.is_same(b) for a, b in _clashes(host, guest)):
        return False
    for load in guest.loads:
        for store in host.stores:
            if load.op == "load" and store.view.is_same(load.detail):
                load.op, load.args = "same", (store.value,)
    written = guest.writes()
    host.stores = [s for s in host.stores if not any(map(s.view.is_same, written))] + guest.stores
    host.loads += [load for load in guest.loads if load.op == "load"]
    host.size += guest.size
    return True


def _reshape(kernel: Map, shape: tuple[int, ...]) -> bool:
    """A kernel that needs just one loop can take any shape of its size."""
    if kernel.shape != shape:
        loops, strides = kernel.joined_loops()
        if len(loops) > 1:
            return False
        for view in kernel.looped_views():
            (step,) = strides[id(view)]
            view.strides = tuple(step * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        kernel.shape = shape
    return True
