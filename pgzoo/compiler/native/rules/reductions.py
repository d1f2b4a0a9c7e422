"""Sums, extremes, losses and matrix products."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pgzoo.compiler.native.elementary import sqrt
from pgzoo.compiler.native.lowering import RULES, Formula, Lowering, rule, same
from pgzoo.compiler.native.values import Unsupported, Value, maximum, minimum, where

Dims = Sequence[int] | int | None

_NO_REDUCTION, _MEAN = 0, 1  # as torch numbers a loss's reductions
_MOST_MATRICES = 32  # in a batch of products


def dims_of(x: Tensor, dims: Dims) -> list[int]:
    return [dims] if isinstance(dims, int) else list(dims or range(x.dim()))


def count_of(x: Tensor, dims: Dims) -> int:
    return math.prod(x.shape[dim] for dim in dims_of(x, dims)) if x.dim() else 1


def mean_of(lower: Lowering, dims: Dims, formula: Formula, x: Tensor, *more: Tensor) -> Tensor:
    total = lower.reduce("sum", dims_of(x, dims), formula, x, *more)
    return lower.new(lambda total: total / count_of(x, dims), total)


def squared_gap(a: Value, b: Value) -> Value:
    gap = a - b
    return gap * gap


def _plain(
    how: str, lower: Lowering, out: Tensor, x: Tensor, dims: Dims = None, *_: Any, **__: Any
) -> None:
    lower.copy(out, lower.reduce(how, dims_of(x, dims), same, x, dtype=out.dtype).view_as(out))


def _truth(how: str, lower: Lowering, out: Tensor, x: Tensor, dims: Dims = None, *_: Any) -> None:
    if dims == []:
        raise Unsupported
    lower.copy(out, lower.reduce(how, dims_of(x, dims), same, x, dtype=torch.bool).view_as(out))


@rule("mean")
def _mean(lower: Lowering, out: Tensor, x: Tensor, dims: Dims = None, *_: Any, **__: Any) -> None:
    total = lower.reduce("sum", dims_of(x, dims), same, x, dtype=out.dtype)
    lower.map(out, lambda total: total / count_of(x, dims), total.view_as(out))


def _spread(
    finish: Formula,
    lower: Lowering,
    out: Tensor,
    x: Tensor,
    dims: Dims = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
) -> None:
    if isinstance(dims, bool):
        raise Unsupported
    freedom = max(0, count_of(x, dims) - (1 if correction is None else correction))
    wide = lower.new(same, x, dtype=torch.float64)  # float32 would lose a small spread to the mean
    total = lower.reduce(
        "sum", dims_of(x, dims), squared_gap, wide, mean_of(lower, dims, same, wide)
    )
    lower.map(out, lambda total: finish(total / freedom), total.view_as(out))


@rule("linalg_vector_norm")
def _norm(
    lower: Lowering, out: Tensor, x: Tensor, order: float = 2, dims: Dims = None, *_: Any
) -> None:
    if order not in (1, 2):
        raise Unsupported
    total = lower.reduce("sum", dims_of(x, dims), abs if order == 1 else lambda x: x * x, x)
    lower.map(out, same if order == 1 else sqrt, total.view_as(out))


def _first_extreme(how: str, lower: Lowering, x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """The extreme, and the first place that holds it. NaN beats every number."""
    if not x.dim():
        raise Unsupported
    extreme = lower.reduce(how, [dim], same, x)

    def place(position: Value, value: Value, best: Value) -> Value:
        return where(value.equals(best) | value.is_nan(), position, x.shape[dim])

    return extreme, lower.reduce("min", [dim], place, lower.positions(x, dim), x, extreme)


def _arg_extreme(
    how: str, lower: Lowering, out: Tensor, x: Tensor, dim: int | None = None, *_: Any
) -> None:
    if dim is None and not x.is_contiguous():
        raise Unsupported
    first = _first_extreme(how, lower, x.view(-1) if dim is None else x, dim or 0)[1]
    lower.copy(out, first.view_as(out))


def _extreme(how: str, lower: Lowering, out: Any, x: Tensor, dim: Any = None, *_: Any) -> None:
    if dim is None:
        _plain(how, lower, out, x)
        return
    if not isinstance(dim, int):
        raise Unsupported
    for place, found in zip(out, _first_extreme(how, lower, x, dim), strict=True):
        lower.copy(place, found.view_as(place))


def _huber(a: Value, b: Value, delta: float = 1) -> Value:
    gap = abs(a - b)
    return where(gap < delta, 0.5 * gap * gap, delta * (gap - 0.5 * delta))


def _huber_slope(a: Value, b: Value, delta: float) -> Value:
    return minimum(maximum(a - b, -delta), delta)


def _loss(
    formula: Callable[..., Value],
    lower: Lowering,
    out: Tensor,
    a: Tensor,
    b: Tensor,
    reduction: int = _MEAN,
    *more: float,
) -> None:
    if a.shape != b.shape or a.dtype != b.dtype:
        raise Unsupported
    if reduction == _NO_REDUCTION:
        lower.map(out, lambda a, b: formula(a, b, *more), a, b)
    else:
        total = lower.reduce("sum", dims_of(a, None), lambda a, b: formula(a, b, *more), a, b)
        lower.map(out, lambda x: x / a.numel() if reduction == _MEAN else x, total.view(()))


def _loss_backward(
    slope: Callable[..., Value],
    lower: Lowering,
    out: Tensor,
    gradient: Tensor,
    a: Tensor,
    b: Tensor,
    reduction: int,
    *more: float,
) -> None:
    share = 1 / max(1, a.numel()) if reduction == _MEAN else 1
    lower.map(out, lambda g, a, b: slope(a, b, *more) * share * g, gradient, a, b)


@rule("mm")
def _mm(lower: Lowering, out: Tensor, left: Tensor, right: Tensor) -> None:
    if out.dtype != torch.float32:
        raise Unsupported
    lower.matmul(out, left, right)


@rule("addmm")
def _addmm(lower: Lowering, out: Tensor, bias: Tensor, left: Tensor, right: Tensor) -> None:
    product = torch.empty(out.shape, dtype=out.dtype)
    _mm(lower, product, left, right)
    lower.map(out, lambda product, bias: product + bias, product, bias)


@rule("wide_product")
def _wide_product(
    lower: Lowering, out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, precision: str
) -> None:
    if precision != "fp32":
        raise Unsupported
    _mm(lower, out, x, weight.t()) if bias is None else _addmm(lower, out, bias, x, weight.t())


@rule("bmm")
def _bmm(lower: Lowering, out: Tensor, left: Tensor, right: Tensor) -> None:
    if len(out) > _MOST_MATRICES:
        raise Unsupported
    for matrices in zip(out, left, right, strict=True):
        _mm(lower, *matrices)


@rule("mv", "dot")
def _times_vector(lower: Lowering, out: Tensor, left: Tensor, right: Tensor) -> None:
    lower.copy(out, lower.reduce("sum", [-1], lambda a, b: a * b, left, right).squeeze(-1))


RULES.update(
    sum=partial(_plain, "sum"),
    prod=partial(_plain, "prod"),
    amax=partial(_plain, "max"),
    amin=partial(_plain, "min"),
    any=partial(_truth, "max"),
    all=partial(_truth, "min"),
    max=partial(_extreme, "max"),
    min=partial(_extreme, "min"),
    argmax=partial(_arg_extreme, "max"),
    argmin=partial(_arg_extreme, "min"),
    var=partial(_spread, same),
    std=partial(_spread, sqrt),
    mse_loss=partial(_loss, squared_gap),
    huber_loss=partial(_loss, _huber),
    mse_loss_backward=partial(_loss_backward, lambda a, b: 2 * (a - b)),
    huber_loss_backward=partial(_loss_backward, _huber_slope),
)
