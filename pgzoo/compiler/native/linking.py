"""From a step's bound calls to a few native segments, with torch's kernels between them."""

import ctypes
import inspect
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce
from itertools import chain, groupby
from typing import NamedTuple

import torch
from torch import Tensor

from pgzoo.base.seeds import NATIVE_GENERATOR
from pgzoo.compiler.binding import Bound, Work, is_random, reuse_memory
from pgzoo.compiler.kernels import torch_kernel
from pgzoo.compiler.listing import Listing
from pgzoo.compiler.native import rules  # noqa: F401 (it fills the table)
from pgzoo.compiler.native.draws import lower_draws
from pgzoo.compiler.native.emission import emit_map, emit_reduction
from pgzoo.compiler.native.fusion import Foreign, Step, fuse, without_dead_stores
from pgzoo.compiler.native.llvm_text import Function
from pgzoo.compiler.native.lowering import RULES, Lowering
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.native.primitives import Kernel, Map, Product, Reduction, Transposition
from pgzoo.compiler.native.products import emit_product, emit_transposition
from pgzoo.compiler.native.threads import (
    RAISED,
    Callback,
    Pace,
    address_of,
    convolution_in_pieces,
    openmp,
    spans,
)
from pgzoo.compiler.native.values import BAD_INDEX, Unsupported
from pgzoo.compiler.program import Call, tensors_among
from pgzoo.compiler.recorder import storage_of

_signature = cache(inspect.signature)


_PRODUCT_FOR_A_THREAD, _MAP_FOR_A_THREAD = 2**21, 2**19  # multiplications, and values
_ROWS_AT_ONCE = 16


class Entry(NamedTuple):
    """A kernel in a table. `kept` is all that must last as long as it does."""

    address: int
    arguments: Sequence[int]
    kept: object


class Segment:
    """Kernels that one call runs in turn."""

    def __init__(
        self, machine: Machine, entries: Iterable[Entry], errors: list[BaseException]
    ) -> None:
        self.entries, self._errors = list(entries), errors
        table = [
            n for each in self.entries for n in (each.address, len(each.arguments), *each.arguments)
        ]
        self.table = (ctypes.c_uint64 * (len(table) + 1))(*table)
        self.address = ctypes.addressof(self.table)
        self._run, self._pointer = machine.run, ctypes.c_void_p(self.address)

    def run(self) -> None:
        if Listing.open:
            Listing.open.calls.append(self.run)
        if fault := self._run(self._pointer):
            if fault == RAISED:
                raise self._errors.pop()
            if fault == BAD_INDEX:
                raise IndexError("an index is out of range")
            raise ZeroDivisionError("an integer was divided by 0")

    __call__ = run


def link(
    bound: Bound, draws: Sequence[tuple[str, Tensor]], machine: Machine
) -> tuple[list[Callable[[], object]], Pace | None]:
    """What to call, in order, and its pace if it uses threads. It begins by filling `draws`."""
    wanted = torch.get_num_threads()
    threads = wanted if openmp() else 1
    lower = Lowering(
        machine.width, math.inf if threads == wanted else wanted * _PRODUCT_FOR_A_THREAD
    )
    lower_draws(lower, draws)
    steps: list[Step] = [*lower.kernels]
    lasting = bound.lasting | {storage_of(NATIVE_GENERATOR)}
    for call, results in bound.work:
        steps += _lowered(call, results, lower, threads)
    steps = without_dead_stores(fuse(steps), lasting)

    functions = {s: _emitted(s, machine, threads) for s in steps if isinstance(s, Kernel)}
    everything = [*chain(*functions.values())]
    addresses = dict(zip(everything, machine.addresses(everything), strict=True))
    foreign = {s: [torch_kernel(*each) for each in s.work] for s in steps if isinstance(s, Foreign)}
    uses = [
        tensors_among([(call.args, call.kwargs, results) for call, results in step.work])
        if isinstance(step, Foreign)
        else [operand for function in functions[step] for operand in function.operands]
        for step in steps
    ]
    reuse_memory(uses, bound.fixed | lasting | set(map(storage_of, lower.tables)))

    pace, forks = Pace(threads), 0
    errors: list[BaseException] = []

    def entry(step: Step) -> Entry:
        nonlocal forks
        if isinstance(step, Foreign):
            callbacks = [Callback(kernel, errors) for kernel in foreign[step]]
            pieces = [Entry(callback.address, (), callback) for callback in callbacks]
        else:
            pieces = [
                Entry(addresses[each], each.arguments(), each.operands) for each in functions[step]
            ]
        if len(pieces) == 1:
            return pieces[0]
        forks += 1
        tables = [Segment(machine, [piece], errors) for piece in pieces]
        team = address_of(openmp().GOMP_parallel), ctypes.addressof(pace.threads)
        return Entry(
            machine.fork, (*team, 0, 0, len(tables), *(t.address for t in tables)), (tables, pace)
        )

    linked: list[Callable[[], object]] = []
    for in_table, group in groupby(steps, lambda s: isinstance(s, Kernel) or s.in_pieces):
        if in_table:
            linked.append(Segment(machine, map(entry, group), errors))
        else:
            linked += (foreign[step][0] for step in group if isinstance(step, Foreign))
    return linked, pace if forks else None


def _lowered(call: Call, results: list[Tensor], lower: Lowering, threads: int) -> Sequence[Step]:
    namespace, name, _ = call.name.split(".")
    rule = RULES.get(name.removesuffix("_")) if namespace in ("aten", "pgzoo") else None
    lower.kernels = []
    if threads > 1 and (split := convolution_in_pieces(call, results, threads)):
        for total, rows in split[1]:
            lower.map(total, lambda *each: reduce(operator.add, each), *rows)
        return [_foreign(split[0], in_pieces=True), *lower.kernels]
    try:
        if rule is None or is_random(call) or "out" in call.kwargs:
            raise Unsupported
        arguments = (lower, results[0] if len(results) == 1 else results, *call.args)
        if call.kwargs:  # a rule covers only the options that it names
            try:
                _signature(rule).bind(*arguments, **call.kwargs)
            except TypeError:
                raise Unsupported from None
        rule(*arguments, **call.kwargs)
    except Unsupported:
        return [_foreign([(call, results)])]
    return lower.kernels


def _foreign(work: Work, in_pieces: bool = False) -> Foreign:
    tensors = tensors_among([(call.args, call.kwargs, results) for call, results in work])
    return Foreign(set(map(storage_of, tensors)), work, in_pieces)


def _emitted(kernel: Kernel, machine: Machine, threads: int) -> list[Function]:
    """One function, or one for each thread's piece."""
    size, count, length = math.prod(kernel.shape), 1, 0
    if isinstance(kernel, Product):
        count, length = size * len(kernel.right) // _PRODUCT_FOR_A_THREAD, kernel.shape[0]
    elif isinstance(kernel, Map) and size * kernel.size > _MAP_FOR_A_THREAD:
        count, length = size * kernel.size // _MAP_FOR_A_THREAD, kernel.joined_loops()[0][0]
    count = min(threads, count)
    multiple = _ROWS_AT_ONCE if length >= count * _ROWS_AT_ONCE else 1
    functions = [*map(Function, spans(length, count, multiple))] if count > 1 else [Function()]
    for function in functions:
        if isinstance(kernel, Product):
            emit_product(function, kernel, machine.width, machine.registers)
        elif isinstance(kernel, Transposition):
            emit_transposition(function, kernel, machine.width)
        elif isinstance(kernel, Reduction):
            emit_reduction(function, kernel, machine.width)
        else:
            emit_map(function, kernel, machine.width)
    return functions
