"""Reads and writes at places that a tensor gives. Every index is checked before it is used."""

import operator
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from pgzoo.compiler.native.lowering import RULES, Formula, Lowering, checked, rule
from pgzoo.compiler.native.values import Unsupported, Value, where

_FEW_CHOICES = 4
_LONGEST_SORTED = 256


def _along(x: Tensor, dim: int, shape: Sequence[int]) -> tuple[Tensor, Formula]:
    """`x` at 0 along `dim`, spread to `shape`, and the offset of an index along it."""
    if not (x.dim() and x.numel()) or len(shape) != x.dim():
        raise Unsupported
    strides = list(x.stride())
    step, strides[dim] = strides[dim], 0
    return x.as_strided(list(shape), strides), lambda index: checked(index, x.shape[dim]) * step


def _lined_up(index: Tensor, x: Tensor, dim: int) -> Tensor:
    """A list of indices, as a tensor that runs along `dim` of `x`."""
    if not x.dim():
        raise Unsupported
    return index.view([-1 if axis == dim % x.dim() else 1 for axis in range(x.dim())])


def _by_several(
    x: Tensor, indices: Sequence[Tensor | None]
) -> tuple[Tensor, Formula, list[Tensor]]:
    """Like `_along`, for `x[i, j]` with no gap before or between the indices."""
    given = [each for each in indices if each is not None and each.dtype == torch.int64]
    if len(given) < len(indices) or not x.numel():
        raise Unsupported
    count, shape = len(given), torch.broadcast_tensors(*given)[0].shape  # type: ignore[no-untyped-call]
    base = x.as_strided([*shape, *x.shape[count:]], [*[0] * len(shape), *x.stride()[count:]])

    def offset(*values: Value) -> Value:
        parts = zip(values, x.shape, x.stride(), strict=False)
        return reduce(operator.add, [checked(i, n, from_end=True) * step for i, n, step in parts])

    return base, offset, [each[(..., *[None] * (x.dim() - count))] for each in given]


def _own_copy(lower: Lowering, out: Tensor, x: Tensor) -> None:
    if out is not x:
        lower.copy(out, x)


@rule("gather")
def _gather(lower: Lowering, out: Tensor, x: Tensor, dim: int, index: Tensor, **_: Any) -> None:
    base, offset = _along(x, dim, out.shape)
    if x.shape[dim] > _FEW_CHOICES or base.narrow(dim, 0, 1).shape != x.narrow(dim, 0, 1).shape:
        lower.gather(out, x, base, offset, index)
        return

    def choose(index: Value, first: Value, *others: Value) -> Value:
        index = checked(index, x.shape[dim])
        for position, other in enumerate(others, 1):
            first = where(index.equals(position), other, first)
        return first if others else where(index.equals(0), first, first)

    lower.map(out, choose, index, *x.split(1, dim))  # type: ignore[no-untyped-call]


@rule("index_select")
def _index_select(lower: Lowering, out: Tensor, x: Tensor, dim: int, index: Tensor) -> None:
    lower.gather(out, x, *_along(x, dim, out.shape), _lined_up(index, x, dim))


@rule("flip")
def _flip(lower: Lowering, out: Tensor, x: Tensor, dims: list[int]) -> None:
    if len(dims) != 1 or not x.dim():
        raise Unsupported
    _index_select(lower, out, x, dims[0], lower.table(torch.arange(x.shape[dims[0]]).flip(0)))


@rule("index")
def _index(lower: Lowering, out: Tensor, x: Tensor, indices: Sequence[Tensor | None]) -> None:
    base, offset, spread = _by_several(x, indices)
    lower.gather(out, x, base, offset, *spread)


@rule("index_put")
def _index_put(
    lower: Lowering, out: Tensor, x: Tensor, indices: Any, source: Tensor, adds: bool = False
) -> None:
    base, offset, spread = _by_several(out, indices)
    if source.dim() > base.dim():
        raise Unsupported
    _own_copy(lower, out, x)
    lower.scatter(out, base, source, adds, offset, *spread)


def _scatter(
    adds: bool, lower: Lowering, out: Tensor, x: Tensor, dim: int, index: Tensor, source: Any
) -> None:
    base, offset = _along(out, dim, index.shape)
    if not isinstance(source, Tensor):
        source = lower.table(torch.tensor(source, dtype=out.dtype))
    else:
        source = source[tuple(map(slice, index.shape))]
    if out.shape[dim] > _FEW_CHOICES or index.shape != out.narrow(dim, 0, 1).shape:
        _own_copy(lower, out, x)
        lower.scatter(out, base, source, adds, offset, index)
        return

    def place(old: Value, new: Value, index: Value, position: Value) -> Value:
        return where(checked(index, x.shape[dim]).equals(position), old + new if adds else new, old)

    lower.map(out, place, x, source, index, lower.positions(out, dim))


def _index_write(
    adds: bool, lower: Lowering, out: Tensor, x: Tensor, dim: int, index: Tensor, source: Tensor
) -> None:
    base, offset = _along(out, dim, source.shape)
    _own_copy(lower, out, x)
    lower.scatter(out, base, source, adds, offset, _lined_up(index, out, dim))


@rule("sort")
def _sort(
    lower: Lowering, outs: Any, x: Tensor, dim: int = -1, descending: bool = False, **_: Any
) -> None:
    """Each element's place is the count of those before it. That suits many short rows."""
    if not (x.dim() and x.is_floating_point() and 0 < x.shape[dim] <= _LONGEST_SORTED):
        raise Unsupported
    places = lower.positions(x, dim)

    def comes_before(a: Value, b: Value, i: Value, j: Value) -> Value:
        a, b = (b, a) if descending else (a, b)
        lower_than, higher = (~(p >= q) & p.equals(p) for p, q in ((a, b), (b, a)))  # NaN is last
        return (lower_than | (~higher & (i < j))).to(torch.int32)

    pairs = [each for t in (x, places) for each in (t[None].transpose(0, dim % x.dim() + 1), t)]
    ranks = lower.reduce("sum", [0], comes_before, *pairs, dtype=torch.int32)[0]
    for out, source in zip(outs, (x, places.expand_as(x)), strict=True):
        base, offset = _along(out, dim, x.shape)
        lower.scatter(out, base, source, False, offset, ranks)


RULES.update(
    scatter=partial(_scatter, False),
    scatter_add=partial(_scatter, True),
    index_copy=partial(_index_write, False),
    index_add=partial(_index_write, True),
)
