"""From a step's bound calls to a few native segments, with torch's kernels between them."""

import ctypes
import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from pgzoo.compiler.binding import Bound, is_random, reuse_memory
from pgzoo.compiler.kernels import torch_kernel
from pgzoo.compiler.native import rules  # noqa: F401 (it fills the table)
from pgzoo.compiler.native.draws import lower_draws
from pgzoo.compiler.native.emission import emit_map, emit_reduction
from pgzoo.compiler.native.fusion import Foreign, Step, fuse, without_dead_stores
from pgzoo.compiler.native.llvm_text import Function
from pgzoo.compiler.native.lowering import RULES, Lowering
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.native.primitives import Kernel, Product, Reduction, Transposition
from pgzoo.compiler.native.products import emit_product, emit_transposition
from pgzoo.compiler.native.values import BAD_INDEX, Unsupported
from pgzoo.compiler.program import Call, tensors_among
from pgzoo.compiler.recorder import storage_of

_signature = cache(inspect.signature)


class Segment:
    """Kernels that one call runs in turn."""

    def __init__(self, machine: Machine, kernels: Iterable[tuple[int, Function]]) -> None:
        table: list[int] = []
        self._operands: list[Tensor] = []  # so that their memory lasts
        for address, function in kernels:
            table += [address, len(function.operands), *(t.data_ptr() for t in function.operands)]
            self._operands += function.operands
        self._table = (ctypes.c_uint64 * (len(table) + 1))(*table)
        self._run, self._address = machine.run, ctypes.c_void_p(ctypes.addressof(self._table))

    def run(self) -> None:
        if fault := self._run(self._address):
            if fault == BAD_INDEX:
                raise IndexError("an index is out of range")
            raise ZeroDivisionError("an integer was divided by 0")

    __call__ = run


def link(
    bound: Bound, draws: Sequence[tuple[str, Tensor]], machine: Machine
) -> list[Callable[[], object]]:
    """What to call, in order. It begins by filling `draws` with random numbers."""
    lower = Lowering(machine.width, torch.get_num_threads())
    lower_draws(lower, draws)
    steps: list[Step] = [*lower.kernels]
    lasting = bound.lasting | {view.buffer for step in lower.kernels[-1:] for view in step.writes()}
    for call, results in bound.work:
        steps += _lowered(call, results, lower)
    steps = without_dead_stores(fuse(steps), lasting)
    functions = {step: _emitted(step, machine) for step in steps if isinstance(step, Kernel)}
    addresses = dict(zip(functions, machine.addresses([*functions.values()]), strict=True))

    calls: list[Any] = [
        torch_kernel(s.call, s.results) if isinstance(s, Foreign) else s for s in steps
    ]
    uses = [
        tensors_among((step.call.args, step.call.kwargs, step.results))
        if isinstance(step, Foreign)
        else functions[step].operands
        for step in steps
    ]
    reuse_memory(uses, bound.fixed | lasting | set(map(storage_of, lower.tables)))
    linked: list[Callable[[], object]] = []
    for is_native, group in groupby(calls, lambda each: isinstance(each, Kernel)):
        if is_native:
            linked.append(Segment(machine, ((addresses[each], functions[each]) for each in group)))
        else:
            linked += group
    return linked


def _lowered(call: Call, results: list[Tensor], lower: Lowering) -> Sequence[Step]:
    namespace, name, _ = call.name.split(".")
    rule = RULES.get(name.removesuffix("_")) if namespace in ("aten", "pgzoo") else None
    lower.kernels = []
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
        buffers = set(map(storage_of, tensors_among((call.args, call.kwargs, results))))
        return [Foreign(buffers, call, results)]
    return lower.kernels


def _emitted(kernel: Kernel, machine: Machine) -> Function:
    function = Function()
    if isinstance(kernel, Product):
        emit_product(function, kernel, machine.width, machine.registers)
    elif isinstance(kernel, Transposition):
        emit_transposition(function, kernel, machine.width)
    elif isinstance(kernel, Reduction):
        emit_reduction(function, kernel, machine.width)
    else:
        emit_map(function, kernel, machine.width)
    return function
