"""Expressions for one element of a tensor. Emission turns each into a vector of elements."""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any

import torch

type Number = Value | float

DTYPES = {
    torch.float32: "float",
    torch.float64: "double",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint8: "i8",
    torch.bool: "i1",
}
# What a kernel returns, in place of 0, when `Value.required` does not hold.
BAD_INDEX, ZERO_DIVISOR = 1, 2

_ages = count()


class Unsupported(Exception):
    """No rule covers this call, so torch will run it."""


def _operator(op: str, swap: bool = False) -> Callable[[Value, Number], Value]:
    def apply(self: Value, other: Number) -> Value:
        pair = self, self.like(other)
        dtype = torch.bool if op in ("lt", "le", "eq") else self.dtype
        return Value(op, dtype, pair[::-1] if swap else pair)

    return apply


class Value:
    """`op` of `args`. `detail` is a constant's number, a load's view or a function's name."""

    __slots__ = ("age", "args", "detail", "dtype", "op")

    def __init__(
        self, op: str, dtype: torch.dtype, args: tuple[Value, ...] = (), detail: Any = None
    ) -> None:
        self.op, self.dtype, self.args, self.detail = op, dtype, args, detail
        self.age = next(_ages)

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("mul")
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swap=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swap=True)
    """Of integers, it rounds towards 0."""
    __lt__, __gt__ = _operator("lt"), _operator("lt", swap=True)
    __le__, __ge__ = _operator("le"), _operator("le", swap=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    """A right shift brings in zeros, whatever the sign."""
    equals = _operator("eq")

    def __neg__(self) -> Value:
        return self * -1 if self.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ (255 if self.dtype == torch.uint8 else -1)

    def __abs__(self) -> Value:
        return intrinsic("fabs", self) if self.is_float else where(self < 0, -self, self)

    def __bool__(self) -> bool:
        raise Unsupported  # a rule has met a tensor where it needs a Python number

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point

    @property
    def number(self) -> Any:
        """The number, if it is a constant."""
        return self.detail if self.op == "constant" else None

    def like(self, other: Number) -> Value:
        return other.to(self.dtype) if isinstance(other, Value) else constant(other, self.dtype)

    def to(self, dtype: torch.dtype) -> Value:
        if dtype == self.dtype:
            return self
        return ~self.equals(0) if dtype == torch.bool else Value("cast", dtype, (self,))

    def bits_as(self, dtype: torch.dtype) -> Value:
        return Value("bitcast", dtype, (self,))

    def is_nan(self) -> Value:
        return ~self.equals(self)

    def required(self, condition: Value, fault: int) -> Value:
        """The same value. Where the condition fails, the kernel stops before using it."""
        return Value("require", self.dtype, (self, condition), fault)


def constant(number: Any, dtype: torch.dtype) -> Value:
    if not isinstance(number, int | float):
        raise Unsupported
    if dtype == torch.bool:
        number = bool(number)
    elif not dtype.is_floating_point:
        limits = torch.iinfo(dtype)
        if not limits.min <= number <= limits.max:
            raise Unsupported
        number = int(number)
    return Value("constant", dtype, detail=number)


def where(condition: Value, yes: Number, no: Number) -> Value:
    model = yes if isinstance(yes, Value) else no
    assert isinstance(model, Value)
    return Value("select", model.dtype, (condition, model.like(yes), model.like(no)))


def intrinsic(name: str, first: Value, *rest: Number) -> Value:
    """One of LLVM's functions on floats, which the CPU has an instruction for."""
    return Value("intrinsic", first.dtype, (first, *map(first.like, rest)), name)


def multiply_add(a: Value, b: Number, c: Number) -> Value:
    """a · b + c, rounded once where the CPU can."""
    return intrinsic("fmuladd", a, b, c) if a.is_float else a * b + c


def maximum(a: Value, b: Number) -> Value:
    """NaN if either is, like `minimum`."""
    b = a.like(b)
    return where(_or_nan(b > a, b), b, a)


def minimum(a: Value, b: Number) -> Value:
    b = a.like(b)
    return where(_or_nan(b < a, b), b, a)


def _or_nan(condition: Value, value: Value) -> Value:
    never = not value.is_float or (value.op == "constant" and value.detail == value.detail)
    return condition if never else condition | value.is_nan()


def in_order(roots: Iterable[Value]) -> list[Value]:
    """All that these depend on, each after its arguments."""
    found = set(waiting := list(roots))
    while waiting:
        for argument in waiting.pop().args:
            if argument not in found:
                found.add(argument)
                waiting.append(argument)
    return sorted(found, key=lambda value: value.age)
