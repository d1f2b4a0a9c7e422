"""Operators whose result at each place depends on their inputs at that place alone."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from pgzoo.compiler.native import elementary
from pgzoo.compiler.native.elementary import erf, exp, expm1, from_c, log1p, sigmoid, sqrt, tanh
from pgzoo.compiler.native.lowering import RULES, Lowering, rule
from pgzoo.compiler.native.values import (
    ZERO_DIVISOR,
    Number,
    Unsupported,
    Value,
    constant,
    intrinsic,
    maximum,
    minimum,
    multiply_add,
    where,
)

_GELU_RATE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


def _times(x: Value, factor: Number) -> Value:
    number = factor.number if isinstance(factor, Value) else factor
    return x if number == 1 else x * factor


def _truncated_quotient(a: Value, b: Value) -> Value:
    """The CPU would trap on a divisor of 0, and on the least integer over −1."""
    b = b.required(~b.equals(0), ZERO_DIVISOR)
    flips = b.equals(-1) if b.dtype.is_signed else b.equals(0)
    return where(flips, -a, a / where(flips | b.equals(0), 1, b))


def _fmod(a: Value, b: Value) -> Value:
    return from_c("fmod", a, b) if a.is_float else a - _truncated_quotient(a, b) * b


def _wraps(rest: Value, b: Value) -> Value:
    return ~rest.equals(0) & ((rest < 0) ^ (b < 0))


def _remainder(a: Value, b: Value) -> Value:
    rest = _fmod(a, b)
    return where(_wraps(rest, b), rest + b, rest)


def _divide(a: Value, b: Value, rounding_mode: str | None = None) -> Value:
    if a.is_float == bool(rounding_mode):
        raise Unsupported
    if not rounding_mode:
        return a / b
    quotient = _truncated_quotient(a, b)
    return quotient - _wraps(a - quotient * b, b) if rounding_mode == "floor" else quotient


def _power(x: Value, exponent: Value) -> Value:
    if exponent.number in (1, 2, 3):
        return reduce(operator.mul, [x] * int(exponent.number))
    if not x.is_float:
        raise Unsupported
    if exponent.number in (0.5, -0.5, -1, -2):
        root = sqrt(x) if abs(exponent.number) == 0.5 else _power(x, x.like(-exponent.number))
        return root if exponent.number > 0 else 1 / root
    return from_c("pow", x, exponent)


def _clamp(x: Value, min: Number | None = None, max: Number | None = None) -> Value:
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


def _lerp(start: Value, end: Value, weight: Value) -> Value:
    """From the nearer end, so that a weight of 1 gives `end` exactly."""
    near = abs(weight) < 0.5
    return multiply_add(where(near, weight, weight - 1), end - start, where(near, start, end))


def _rounding(name: str) -> Callable[[Value], Value]:
    return lambda x: intrinsic(name, x) if x.is_float else x


def _sign(x: Value) -> Value:
    return x if x.dtype == torch.bool else (x > 0).to(x.dtype) - (x < 0)


def _softplus(x: Value, beta: Number = 1, threshold: Number = 20) -> Value:
    return where(x * beta > threshold, x, log1p(exp(x * beta)) / beta)


def _elu(x: Value, alpha: Number = 1, scale: Number = 1, input_scale: Number = 1) -> Value:
    return _times(where(x > 0, x, _times(expm1(_times(x, input_scale)), alpha)), scale)


def _elu_backward(
    gradient: Value, alpha: Value, scale: Value, input_scale: Value, is_result: Value, x: Value
) -> Value:
    below = x + alpha * scale if is_result.number else alpha * scale * exp(x * input_scale)
    return where(x > 0, gradient * scale, gradient * input_scale * below)


def _normal_cdf(x: Value, approximate: str) -> tuple[Value, Value]:
    """With its slope."""
    if approximate == "none":
        return (1 + erf(x * 0.5**0.5)) * 0.5, exp(x * x * -0.5) * (2 * math.pi) ** -0.5
    t = tanh(_GELU_RATE * (x + _GELU_CUBIC * x * x * x))
    return (1 + t) * 0.5, (1 - t * t) * (_GELU_RATE / 2) * (1 + 3 * _GELU_CUBIC * x * x)


def _gelu_backward(gradient: Value, x: Value, approximate: str = "none") -> Value:
    share, slope = _normal_cdf(x, approximate)
    return gradient * (share + x * slope)


def _silu_backward(gradient: Value, x: Value) -> Value:
    share = sigmoid(x)
    return gradient * share * (1 + x * (1 - share))


# Their inputs are first brought to one dtype, as torch's rules of promotion choose it.
ARITHMETIC: dict[str, Callable[..., Value]] = {
    "add": lambda a, b, alpha=1: a + _times(b, alpha),
    "sub": lambda a, b, alpha=1: a - _times(b, alpha),
    "rsub": lambda a, b, alpha=1: b - _times(a, alpha),
    "mul": operator.mul,
    "div": _divide,
    "floor_divide": partial(_divide, rounding_mode="floor"),
    "remainder": _remainder,
    "fmod": _fmod,
    "pow": _power,
    "neg": operator.neg,
    "abs": abs,
    "sign": _sign,
    "sgn": _sign,
    "reciprocal": lambda x: 1 / x,
    "rsqrt": lambda x: 1 / sqrt(x),
    "addcmul": lambda x, a, b, value=1: x + _times(a, value) * b,
    "addcdiv": lambda x, a, b, value=1: x + _times(a, value) / b,
    "lerp": _lerp,
    "maximum": maximum,
    "minimum": minimum,
    "clamp": _clamp,
    "clamp_min": maximum,
    "clamp_max": minimum,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_not": operator.invert,
    "round": _rounding("rint"),
    **{name: _rounding(name) for name in ("floor", "ceil", "trunc")},
    **{
        name: getattr(elementary, name)
        for name in ("sqrt", "exp", "expm1", "log", "log1p", "tanh", "atanh", "sigmoid", "erf")
    },
    **{
        name: partial(from_c, name)
        for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "asinh")
    },
    "relu": lambda x: maximum(x, 0),
    "hardtanh": lambda x, low=-1, high=1: _clamp(x, low, high),
    "leaky_relu": lambda x, slope=0.01: where(x > 0, x, x * slope),
    "softplus": _softplus,
    "elu": _elu,
    "silu": lambda x: x / (1 + exp(-x)),
    "gelu": lambda x, approximate="none": x * _normal_cdf(x, approximate)[0],
    "threshold_backward": lambda gradient, x, threshold: where(x <= threshold, 0, gradient),
    "hardtanh_backward": lambda gradient, x, low, high: where((x > low) & (x < high), gradient, 0),
    "leaky_relu_backward": lambda gradient, x, slope, _: where(x > 0, gradient, gradient * slope),
    "tanh_backward": lambda gradient, y: gradient * (1 - y * y),
    "sigmoid_backward": lambda gradient, y: gradient * (1 - y) * y,
    "softplus_backward": lambda gradient, x, beta, threshold: where(
        x * beta > threshold, gradient, gradient * sigmoid(x * beta)
    ),
    "elu_backward": _elu_backward,
    "silu_backward": _silu_backward,
    "gelu_backward": _gelu_backward,
}
COMPARISONS: dict[str, Callable[..., Value]] = {
    "eq": Value.equals,
    "ne": lambda a, b: ~a.equals(b),
    "isnan": Value.is_nan,
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
}
LOGIC: dict[str, Callable[..., Value]] = {
    f"logical_{name}": ARITHMETIC[f"bitwise_{name}"] for name in ("and", "or", "xor", "not")
}


def _apply(
    formula: Callable[..., Value], how: str, lower: Lowering, out: Tensor, *args: Any, **named: Any
) -> None:
    tensors = [each for each in args if isinstance(each, Tensor)]
    if any(isinstance(each, Tensor) for each in named.values()):
        raise Unsupported
    dtype = torch.bool if how == "logic" else out.dtype
    if how == "comparison" or (how == "arithmetic" and out is args[0]):
        others = [each for each in args[1:] if isinstance(each, Tensor | int | float)]
        promoted = (torch.result_type(args[0], each) for each in others)
        dtype = reduce(torch.promote_types, promoted, args[0].dtype if not others else torch.bool)

    def on_values(*loaded: Value) -> Value:
        rest = iter(loaded)

        def given(item: Any) -> Any:
            if isinstance(item, Tensor):
                return next(rest).to(dtype)
            return constant(item, dtype) if isinstance(item, int | float) else item

        return formula(*map(given, args), **named)

    lower.map(out, on_values, *tensors)


for _how, _table in {
    "arithmetic": ARITHMETIC,
    "comparison": COMPARISONS,
    "logic": LOGIC,
}.items():
    RULES.update({name: partial(_apply, formula, _how) for name, formula in _table.items()})


@rule("where")
def _where(lower: Lowering, out: Tensor, mask: Tensor, a: Tensor, b: Tensor) -> None:
    lower.map(out, lambda m, a, b: where(m.to(torch.bool), a.to(out.dtype), b), mask, a, b)


@rule("masked_fill")
def _masked_fill(lower: Lowering, out: Tensor, x: Tensor, mask: Tensor, value: Any) -> None:
    if isinstance(value, Tensor):
        _where(lower, out, mask, value, x)
    else:
        lower.map(out, lambda m, x: where(m, value, x), mask, x)
