"""The kinds of kernel that every call is lowered to: a map, a reduction and a transposition.

A matrix product is a map whose first value is a product's element.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from torch import Tensor

from pgzoo.compiler.native.values import DTYPES, Unsupported, Value, in_order


class View:
    """A tensor's elements, as a kernel meets them: a stride for each of the kernel's loops."""

    __slots__ = ("buffer", "end", "indexed", "start", "strides", "tensor")

    def __init__(self, tensor: Tensor, shape: Sequence[int], within: Tensor | None = None) -> None:
        """`within` is all that it may reach, if it is indexed or is an operand of a product."""
        if tensor.dtype not in DTYPES or not tensor.is_cpu or tensor.is_neg():
            raise Unsupported
        self.tensor, self.indexed = tensor, within is not None
        own = [s if n > 1 else 0 for n, s in zip(tensor.shape, tensor.stride(), strict=True)]
        aligned = [0] * (len(shape) - len(own)) + own
        self.strides = tuple(s for n, s in zip(shape, aligned, strict=True) if n > 1)
        reached = tensor if within is None else within
        last = sum((n - 1) * s for n, s in zip(reached.shape, reached.stride(), strict=True))
        self.buffer, self.start = tensor.untyped_storage().data_ptr(), reached.data_ptr()
        self.end = self.start + (last + 1) * tensor.element_size()

    def is_same(self, other: View) -> bool:
        """Whether both meet the same element at each turn of one kernel's loops."""
        return (
            (self.start, self.strides) == (other.start, other.strides)
            and self.tensor.dtype == other.tensor.dtype
            and not (self.indexed or other.indexed)
        )

    def overlaps(self, other: View) -> bool:
        if self.end <= other.start or other.end <= self.start:
            return False
        if self.indexed or other.indexed or self.tensor.dtype != other.tensor.dtype:
            return True
        # Columns of one matrix lie between each other, and do not touch.
        period = math.gcd(*self.strides, *other.strides) * self.tensor.element_size()
        return not period or (self.start - other.start) % period == 0


@dataclass
class Store:
    view: View
    value: Value
    offset: Value | None = None
    """Of a scatter: how many elements past its place in `view` each value goes."""
    adds: bool = False


@dataclass(eq=False)
class Kernel:
    """Loops over `shape`. At each turn it works out all its values, and then stores them."""

    shape: tuple[int, ...]
    stores: list[Store]
    loads: list[Value] = field(init=False)
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.shape = tuple(n for n in self.shape if n > 1)
        self.take_stock()

    def values(self) -> list[Value]:
        return in_order(v for s in self.stores for v in (s.value, s.offset) if v is not None)

    def take_stock(self) -> None:
        values = self.values()
        self.loads, self.size = [value for value in values if value.op == "load"], len(values)

    def reads(self) -> list[View]:
        return [load.detail for load in self.loads] + [s.view for s in self.stores if s.adds]

    def writes(self) -> list[View]:
        return [store.view for store in self.stores]

    def looped_views(self) -> list[View]:
        """Those whose strides follow `shape`."""
        return [*{id(v): v for v in (*(x.detail for x in self.loads), *self.writes())}.values()]

    def joined_loops(self) -> tuple[tuple[int, ...], dict[int, tuple[int, ...]]]:
        """The shape, and each view's strides by its `id`, with as few loops as the views allow."""
        views, shape, kept = self.looped_views(), list(self.shape), list(range(len(self.shape)))
        for axis in reversed(kept[:-1]):
            length = self.shape[axis + 1]
            if all(view.strides[axis] == view.strides[axis + 1] * length for view in views):
                shape[axis : axis + 2] = [shape[axis] * shape[axis + 1]]
                del kept[axis]
        return tuple(shape), {id(view): tuple(view.strides[a] for a in kept) for view in views}


class Map(Kernel):
    pass


@dataclass(eq=False)
class Product(Map):
    """Over `[M, N]`, with the value "product" for an element of `left @ right`.

    The rows of `right` are contiguous.
    """

    left: Tensor
    right: Tensor

    def __post_init__(self) -> None:
        self.operands = [View(each, each.shape, each) for each in (self.left, self.right)]
        super().__post_init__()

    def reads(self) -> list[View]:
        return super().reads() + self.operands


class Scatter(Kernel):
    """Its one store has an offset. Stores that meet do so in the order of the loops."""


@dataclass(eq=False)
class Reduction(Kernel):
    """Combines its one store's values along the loops on which that store's stride is 0."""

    combine: Callable[[Value, Value], Value]
    neutral: float


class Transposition(Kernel):
    """A copy of a matrix whose columns are contiguous into one whose rows are."""
