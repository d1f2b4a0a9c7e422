"""What rules are written with: maps, reductions, products and indexing over real tensors."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import product
from typing import Any

import torch
from torch import Tensor

from pgzoo.compiler.native import values
from pgzoo.compiler.native.primitives import (
    Kernel,
    Map,
    Product,
    Reduction,
    Scatter,
    Store,
    Transposition,
    View,
)
from pgzoo.compiler.native.values import BAD_INDEX, Number, Unsupported, Value, constant, where

Formula = Callable[..., Number]
Rule = Callable[..., object]

RULES: dict[str, Rule] = {}
"""By operator. A rule takes a `Lowering`, the call's results and then the call's own arguments."""

# Axes up to these lengths are written out, so that vectors run along the batch instead.
_SHORT_AXIS, _SHORT_REDUCTION = 3, 4
_LARGE_WEIGHT = 2**16  # values. Packing so many would cost more than a product with a few rows.
_COMBINATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "sum": operator.add,
    "prod": operator.mul,
    "max": values.maximum,
    "min": values.minimum,
}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def same(value: Value) -> Value:
    return value


def checked(index: Value, length: int, from_end: bool = False) -> Value:
    """The index, or else the kernel's end. With `from_end`, −1 is the last."""
    index = index.to(torch.int64)
    index = where(index < 0, index + length, index) if from_end else index
    return index.required((index >= 0) & (index < length), BAD_INDEX)


class Lowering:
    """Gathers the kernels of one call. Inputs broadcast as in torch."""

    def __init__(self, width: int, largest_product: float) -> None:
        """A product of more multiplications than `largest_product` is left to torch."""
        self.width, self._largest_product = width, largest_product
        self.kernels: list[Kernel] = []
        self.tables: list[Tensor] = []

    def table(self, tensor: Tensor) -> Tensor:
        """A constant for kernels to read."""
        self.tables.append(tensor)
        return tensor

    def positions(self, like: Tensor, dim: int) -> Tensor:
        """Each element's index along a dimension."""
        shape = [n if axis == dim % like.dim() else 1 for axis, n in enumerate(like.shape)]
        return self.table(torch.arange(math.prod(shape)).view(shape))

    def map(self, out: Tensor, formula: Formula, *inputs: Tensor) -> Tensor:
        if not out.numel():
            return out
        if _shifts_onto(out, inputs):
            return self.copy(out, self.map(_scratch(out.shape, out.dtype), formula, *inputs))
        axis = max((axis for axis, n in enumerate(out.shape) if n > 1), default=0)
        pieces = [(out, *inputs)]
        if out.dim() and out.shape[axis] <= _SHORT_AXIS:
            pieces = [*zip(*(t.expand_as(out).unbind(axis) for t in pieces[0]), strict=True)]
        for place, *sources in pieces:
            store = _store(place, place.shape, formula(*_loads(sources, place.shape)))
            self.kernels.append(Map(tuple(place.shape), [store]))
        return out

    def copy(self, out: Tensor, source: Tensor) -> Tensor:
        return self.map(out, same, source)

    def fill(self, out: Tensor, number: float) -> Tensor:
        return self.map(out, lambda: number)

    def new(self, formula: Formula, *inputs: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        shape = torch.broadcast_tensors(*inputs)[0].shape  # type: ignore[no-untyped-call]
        return self.map(_scratch(shape, dtype or inputs[0].dtype), formula, *inputs)

    def reduce(
        self,
        how: str,
        dims: Sequence[int],
        formula: Formula,
        *inputs: Tensor,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        """A new tensor, with these dimensions left at length 1."""
        inputs = torch.broadcast_tensors(*inputs)  # type: ignore[no-untyped-call]
        shape, combine = inputs[0].shape, _COMBINATIONS[how]
        dims = sorted(dim % len(shape) for dim in dims) if shape else []
        out = _scratch(
            [1 if a in dims else n for a, n in enumerate(shape)], dtype or inputs[0].dtype
        )
        count, neutral = math.prod(shape[dim] for dim in dims), _neutral(how, out.dtype)
        if not shape.numel():
            return self.fill(out, neutral)
        if count > _SHORT_REDUCTION:
            store = _store(out, shape, formula(*_loads(inputs, shape)))
            self.kernels.append(Reduction(tuple(shape), [store], combine, neutral))
            return out
        cuts = [
            [slice(i, i + 1) for i in range(n)] if a in dims else [slice(None)]
            for a, n in enumerate(shape)
        ]
        slices = [tensor[cut] for cut in product(*cuts) for tensor in inputs]

        def written_out(*loaded: Value) -> Value:
            terms = [
                formula(*loaded[i : i + len(inputs)]) for i in range(0, len(loaded), len(inputs))
            ]
            return reduce(combine, [_as(term, out.dtype) for term in terms])

        return self.map(out, written_out, *slices)

    def matmul(self, out: Tensor, left: Tensor, right: Tensor) -> Tensor:
        """Vectors run along whichever of the three dimensions lies best in memory."""
        (rows, depth), columns = left.shape, right.shape[1]
        if rows * depth * columns > self._largest_product:
            raise Unsupported
        if not (out.numel() and depth):
            return self.fill(out, 0)
        if depth == 1:
            return self.map(out, operator.mul, left, right)
        thin = columns < self.width // 2
        if thin and rows > columns and left.stride(0) == 1:
            return self.matmul(out.t(), right.t(), left.t()).t()
        if columns == 1 or rows == 1 or (thin and depth >= self.width and left.stride(1) == 1):
            if thin and depth >= self.width:
                right = self._with_contiguous_rows(right.t()).t()
            sums = self.reduce("sum", [2], operator.mul, left[:, None], right.t())
            return self.copy(out, sums.squeeze(2))
        if rows <= self.width < columns and right.stride(1) != 1 and right.numel() >= _LARGE_WEIGHT:
            flipped = self.matmul(_scratch((columns, rows), out.dtype), right.t(), left.t())
            return self.copy(out, flipped.t())
        right = self._with_contiguous_rows(right)
        store = _store(out, out.shape, Value("product", out.dtype))
        self.kernels.append(Product(tuple(out.shape), [store], left, right))
        return out

    def gather(
        self, out: Tensor, source: Tensor, base: Tensor, at: Formula, *index: Tensor
    ) -> None:
        """`out` gets what lies `at(*index)` elements past `base`, which is a view of `source`."""
        if out.numel():
            offset = _as(at(*_loads(index, out.shape)), torch.int64)
            picked = Value("load", base.dtype, (offset,), View(base, out.shape, source))
            self.kernels.append(Map(tuple(out.shape), [_store(out, out.shape, picked)]))

    def scatter(
        self, out: Tensor, base: Tensor, source: Tensor, adds: bool, at: Formula, *index: Tensor
    ) -> None:
        """`source` goes `at(*index)` elements past `base`, which is a view of `out`."""
        if _shifts_onto(out, (source, *index), anywhere=True):
            raise Unsupported
        if (shape := base.shape).numel():
            value, *indices = _loads((source, *index), shape)
            offset = _as(at(*indices), torch.int64)
            store = Store(View(base, shape, out), value.to(out.dtype), offset, adds)
            self.kernels.append(Scatter(tuple(shape), [store]))

    def _with_contiguous_rows(self, matrix: Tensor) -> Tensor:
        if matrix.stride(1) == 1:
            return matrix
        shape, packed = matrix.shape, _scratch(matrix.shape, matrix.dtype)
        if matrix.stride(0) != 1 or min(shape) < self.width:
            return self.copy(packed, matrix)
        store = _store(packed, shape, *_loads([matrix], shape))
        self.kernels.append(Transposition(tuple(shape), [store]))
        return packed


def _scratch(shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    return torch.empty(shape, dtype=dtype)


def _as(number: Number, dtype: torch.dtype) -> Value:
    return number.to(dtype) if isinstance(number, Value) else constant(number, dtype)


def _loads(tensors: Sequence[Tensor], shape: Sequence[int]) -> list[Value]:
    return [Value("load", tensor.dtype, detail=View(tensor, shape)) for tensor in tensors]


def _store(out: Tensor, shape: Sequence[int], value: Number) -> Store:
    return Store(View(out, shape), _as(value, out.dtype))


def _shifts_onto(out: Tensor, inputs: Sequence[Tensor], anywhere: bool = False) -> bool:
    """Whether writing an element of `out` could change another that has yet to be read."""
    home = out.untyped_storage().data_ptr()
    for tensor in inputs:
        if tensor.untyped_storage().data_ptr() == home:
            written, read = (
                View(out, out.shape),
                View(tensor, tensor.shape if anywhere else out.shape),
            )
            if written.overlaps(read) and (anywhere or not written.is_same(read)):
                return True
    return False


def _neutral(how: str, dtype: torch.dtype) -> Any:
    if how in ("sum", "prod") or dtype == torch.bool:
        return int(how in ("prod", "min"))
    if dtype.is_floating_point:
        return math.inf if how == "min" else -math.inf
    return torch.iinfo(dtype).max if how == "min" else torch.iinfo(dtype).min
