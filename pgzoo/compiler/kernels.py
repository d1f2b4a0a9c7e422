"""Turns a program into a flat list of calls on tensors that never move.

Since nothing moves, every view is taken once, here, and so is all that is constant. What remains
is the arithmetic.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pgzoo.base import torch_private
from pgzoo.base.seeds import own_streams
from pgzoo.compiler.program import Call, Program, tensors_among
from pgzoo.compiler.recorder import storage_of

Kernel = Callable[[], object]
Work = list[tuple[Call, list[Tensor]]]


def bind_kernels(
    program: Program, inputs: Sequence[Tensor], numbers: Tensor
) -> tuple[list[Kernel], list[Tensor]]:
    """The kernels, and the tensors in which they leave the outputs."""
    work: Work = []

    def place(call: Call) -> Any:
        if call.operator.is_view or call.name == "aten._unsafe_view.default":
            return call.operator(*call.args, **call.kwargs)
        if isinstance(alpha := call.kwargs.get("alpha"), Tensor):
            call.kwargs["alpha"] = alpha.item()
        if _is_in_place(call):
            results = tensors_among(call.kwargs.get("out", call.args[0]))[: len(call.results)]
        else:
            results = [layout.zeros() for layout in call.results]
        work.append((call, results))
        return results

    outputs = program.interpret(inputs, numbers, place)

    def storages(source: str) -> set[int]:
        pairs = zip(inputs, program.inputs, strict=True)
        return {storage_of(tensor) for tensor, each in pairs if each.source == source}

    work = _needed_for(work, storages("state") | set(map(storage_of, outputs)))
    work, constant = _without_constants(work, storages("constant") | {storage_of(numbers)})
    with own_streams(), warnings.catch_warnings(action="error"):
        kernels = [_kernel(call, results) for call, results in work]
    uses = [tensors_among((call.args, call.kwargs, results)) for call, results in work]
    _reuse_memory(uses, fixed=constant | set(map(storage_of, (*inputs, *outputs))))
    return kernels, outputs


def _needed_for(work: Work, needed: set[int]) -> Work:
    kept = []
    for call, results in reversed(work):
        if _has_side_effects(call) or not needed.isdisjoint(map(storage_of, results)):
            needed |= _storages_read(call)
            kept.append((call, results))
    return kept[::-1]


def _without_constants(work: Work, constant: set[int]) -> tuple[Work, set[int]]:
    """Do now what would give the same at every step. Returns the rest, and what is constant."""
    changed = {storage_of(each) for call, results in work if _is_in_place(call) for each in results}
    rest = []
    for call, results in work:
        written = set(map(storage_of, results))
        if _has_side_effects(call) or written & changed or _storages_read(call) - constant:
            rest.append((call, results))
        else:
            results[0].copy_(call.operator(*call.args, **call.kwargs))
            constant |= written
    return rest, constant


def _storages_read(call: Call) -> set[int]:
    name = call.name.split(".")[1]
    takes_a_shape = call.name.startswith("aten.") and (name.endswith("_like") or name[:4] == "new_")
    return set(map(storage_of, tensors_among((call.args[takes_a_shape:], call.kwargs))))


def _reuse_memory(uses: list[list[Tensor]], fixed: set[int]) -> None:
    """Move each scratch tensor into one that is no longer needed, so that they fit in the cache."""
    views: dict[int, list[Tensor]] = defaultdict(list)
    last_use: dict[int, int] = {}
    storages = [
        dict.fromkeys(s for s in map(storage_of, tensors) if s not in fixed) for tensors in uses
    ]
    for index, tensors in enumerate(uses):
        last_use |= dict.fromkeys(storages[index], index)
        for tensor in tensors:
            views[storage_of(tensor)].append(tensor)
    homes: dict[int, Any] = {}
    free: dict[object, list[Any]] = defaultdict(list)
    for index, in_use in enumerate(storages):
        for storage in (storage for storage in in_use if storage not in homes):
            own = views[storage][0].untyped_storage()
            alike = free[own.nbytes(), own.device]
            home = homes[storage] = alike.pop() if alike else own
            for view in views[storage]:
                view.set_(home, view.storage_offset(), view.shape, view.stride())
        for storage in (storage for storage in in_use if last_use[storage] == index):
            free[homes[storage].nbytes(), homes[storage].device].append(homes[storage])


def _is_in_place(call: Call) -> bool:
    return call.name.split(".")[1].endswith("_") or "out" in call.kwargs


def _has_side_effects(call: Call) -> bool:
    """Batch normalisation has several results, and changes its running statistics as well."""
    return len(call.results) != 1 or torch.Tag.nondeterministic_seeded in call.operator.tags


def _kernel(call: Call, results: list[Tensor]) -> Kernel:
    """The quickest form of the call that works, which is found by trying each on copies."""
    trial = torch_private.tree_map(
        lambda x: x.clone() if isinstance(x, Tensor) else x, (call.args, call.kwargs, results)
    )
    forms = zip(_forms(call, call.args, call.kwargs, results), _forms(call, *trial), strict=True)
    for form, on_copies in forms:
        with suppress(Exception):
            on_copies()
            return form
    function = partial(call.operator, *call.args, **call.kwargs)
    if _is_in_place(call):
        return function

    def call_and_copy() -> None:
        values = function()
        for result, value in zip(
            results, [values] if isinstance(values, Tensor) else tensors_among(values), strict=True
        ):
            result.copy_(value)

    return call_and_copy


def _forms(
    call: Call, args: Any, kwargs: dict[str, Any], results: list[Tensor]
) -> Iterator[Kernel]:
    """Torch's Python bindings take half as long to call as the operators behind them."""
    namespace, name, _ = call.name.split(".")
    if namespace != "aten" or len(results) != 1:
        return
    if _has_side_effects(call) and not results[0].is_cpu:
        return  # trying a draw on zeros can trip an assertion that a GPU does not recover from
    if _is_in_place(call):
        if hasattr(Tensor, name):
            yield partial(getattr(Tensor, name), *args, **kwargs)
    elif name in ("clone", "_to_copy"):
        yield partial(results[0].copy_, args[0])
    elif name == "rsub" and not kwargs and len(args) == 2 and not isinstance(args[1], Tensor):
        yield partial(
            torch.sub, torch.tensor(args[1], dtype=results[0].dtype), args[0], out=results[0]
        )
    elif name == "mean" and not kwargs and len(args) == 1:
        total = partial(torch.sum, args[0], tuple(range(args[0].dim())), out=results[0])
        count = torch.tensor(args[0].numel(), dtype=results[0].dtype)
        yield lambda: total().div_(count)
    elif name == "masked_fill":
        yield lambda: results[0].copy_(args[0]).masked_fill_(*args[1:], **kwargs)
    elif name == "relu":
        yield partial(torch.clamp_min, args[0], 0, out=results[0])  # relu's own `out` allocates
    elif name in ("zeros", "zeros_like", "new_zeros", "ones", "ones_like", "new_ones"):
        yield partial(results[0].fill_, name.count("ones"))
    else:
        binding = getattr(torch, name, None) or getattr(
            torch.linalg, name.removeprefix("linalg_"), None
        )
        if binding is not None:
            yield partial(binding, *args, **kwargs, out=results[0])
        packet = getattr(torch.ops.aten, name)
        if "grad_input" in packet.overloads():
            yield partial(packet.grad_input, *args, **kwargs, grad_input=results[0])
