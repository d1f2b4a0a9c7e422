"""Repeats bound calls with torch's own kernels, which give the same bits as plain Python."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pgzoo.base.seeds import own_streams
from pgzoo.compiler.binding import Bound, has_side_effects, is_in_place, is_random, reuse_memory
from pgzoo.compiler.program import Call, mapped, tensors_among

Kernel = Callable[[], object]

_LARGEST_TRIED = 2**24  # bytes


def torch_kernels(bound: Bound) -> list[Kernel]:
    kernels = [torch_kernel(call, results) for call, results in bound.work]
    reuse_memory([tensors_among((c.args, c.kwargs, r)) for c, r in bound.work], bound.fixed)
    return kernels


def torch_kernel(call: Call, results: list[Tensor]) -> Kernel:
    """The quickest form of the call that works, which is found by trying each on copies."""
    given = call.args, call.kwargs, results
    if not is_in_place(call) or results[0].nbytes <= _LARGEST_TRIED:
        copies = {id(tensor): tensor.clone() for tensor in results}
        trial = mapped(lambda item: copies.get(id(item), item), given)
        with (
            own_streams() if is_random(call) else nullcontext(),
            warnings.catch_warnings(action="error"),
        ):
            for form, on_copies in zip(_forms(call, *given), _forms(call, *trial), strict=True):
                with suppress(Exception):
                    on_copies()
                    return form
    function = partial(call.operator, *call.args, **call.kwargs)
    if is_in_place(call):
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
    if has_side_effects(call, results) and not results[0].is_cpu:
        return  # trying a draw on zeros can trip an assertion that a GPU does not recover from
    if is_in_place(call):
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
