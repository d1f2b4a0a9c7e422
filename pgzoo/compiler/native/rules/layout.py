"""Operators that fill tensors, or move their elements to places that are known in advance."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from pgzoo.compiler.native.lowering import Lowering, rule
from pgzoo.compiler.native.values import Unsupported


@rule("clone", "_to_copy", "lift_fresh_copy")
def _clone(lower: Lowering, out: Tensor, x: Tensor, **_: Any) -> None:
    lower.copy(out, x)


@rule("copy")
def _copy(lower: Lowering, out: Tensor, _: Tensor, source: Tensor, *__: Any) -> None:
    lower.copy(out, source)


@rule("zero", "zeros", "zeros_like", "new_zeros", "empty", "empty_like", "new_empty")
def _zeros(lower: Lowering, out: Tensor, *_: Any, **__: Any) -> None:
    lower.fill(out, 0)


@rule("ones", "ones_like", "new_ones")
def _ones(lower: Lowering, out: Tensor, *_: Any, **__: Any) -> None:
    lower.fill(out, 1)


@rule("fill", "full", "full_like", "new_full", "scalar_tensor")
def _fill(lower: Lowering, out: Tensor, *args: Any, **_: Any) -> None:
    lower.copy(out, args[-1]) if isinstance(args[-1], Tensor) else lower.fill(out, args[-1])


@rule("cat")
def _cat(lower: Lowering, out: Tensor, pieces: Sequence[Tensor], dim: int = 0) -> None:
    start = 0
    for piece in (piece for piece in pieces if piece.numel()):
        lower.copy(out.narrow(dim, start, piece.shape[dim]), piece)
        start += piece.shape[dim]


@rule("stack")
def _stack(lower: Lowering, out: Tensor, pieces: Sequence[Tensor], dim: int = 0) -> None:
    for place, piece in zip(out.unbind(dim), pieces, strict=True):
        lower.copy(place, piece)


@rule("roll")
def _roll(lower: Lowering, out: Tensor, x: Tensor, shifts: list[int], dims: Any = ()) -> None:
    if len(dims) != 1 or not x.numel():
        raise Unsupported
    front, back = x.tensor_split([-shifts[0] % x.shape[dims[0]]], dims[0])
    _cat(lower, out, (back, front), dims[0])


@rule("slice_backward")
def _slice_backward(lower: Lowering, out: Tensor, g: Tensor, _: Any, dim: int, *cut: int) -> None:
    lower.copy(lower.fill(out, 0)[(*[slice(None)] * (dim % out.dim()), slice(*cut))], g)


@rule("select_backward")
def _select_backward(lower: Lowering, out: Tensor, g: Tensor, _: Any, dim: int, at: int) -> None:
    lower.copy(lower.fill(out, 0).select(dim, at), g)
