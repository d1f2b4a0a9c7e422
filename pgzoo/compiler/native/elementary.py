"""Elementary functions. The common ones are series in float32, and the rest call the C library."""

import math
from collections.abc import Callable, Sequence
from functools import wraps

import torch

from pgzoo.compiler.native.values import (
    Number,
    Value,
    intrinsic,
    maximum,
    minimum,
    multiply_add,
    where,
)

Function = Callable[[Value], Value]

# log 2 in two pieces. The first has so few bits that a small whole multiple of it is exact.
_LOG_2_HIGH = 355 / 512
_LOG_2_LOW = math.log(2) - _LOG_2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves a small float's nearest whole number in the last bits
_BITS_OF_ONE, _BITS_OF_ROOT_HALF = 0x3F800000, 0x3F3504F3
# Abramowitz and Stegun, formula 7.1.26
_ERF_RATE, _ERF_TERMS = (
    0.3275911,
    (0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429),
)


def from_c(name: str, first: Value, *rest: Number) -> Value:
    name += "f" if first.dtype == torch.float32 else ""
    return Value("c", first.dtype, (first, *map(first.like, rest)), name)


def _float32(function: Function) -> Function:
    """In float64 the C library's function of the same name stands in."""

    @wraps(function)
    def either(x: Value) -> Value:
        return function(x) if x.dtype == torch.float32 else from_c(function.__name__, x)

    return either


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = multiply_add(total, x, coefficient)
    return total


def _reduced(x: Value) -> tuple[Value, Value]:
    """A whole k, and e^r − 1, where x = k log 2 + r."""
    shifted = multiply_add(x, 1 / math.log(2), _ROUNDER)
    k = shifted - _ROUNDER
    r = multiply_add(k, -_LOG_2_LOW, multiply_add(k, -_LOG_2_HIGH, x))
    series = polynomial(r, [1 / math.factorial(n) for n in range(2, 8)])
    return shifted.bits_as(torch.int32) - 0x4B400000, multiply_add(r * r, series, r)


def _two_to_the(k: Value) -> Value:
    return ((k << 23) + _BITS_OF_ONE).bits_as(torch.float32)


def _small_expm1(x: Value) -> Value:
    """For |x| < 87."""
    k, rest = _reduced(x)
    power = _two_to_the(k)
    return multiply_add(power, rest, power - 1)


@_float32
def exp(x: Value) -> Value:
    k, rest = _reduced(minimum(maximum(x, -105), 89))
    # In two factors, so that the result overflows and underflows where it should.
    half = ((k + 256) >> 1) - 128
    return (rest + 1) * _two_to_the(half) * _two_to_the(k - half)


@_float32
def expm1(x: Value) -> Value:
    near = _small_expm1(minimum(maximum(x, -20), 80))
    return near * exp(maximum(x - 80, 0))


@_float32
def log(x: Value) -> Value:
    """log x = k log 2 + 2 atanh s, where x = 2^k m, and s = (m − 1) / (m + 1) is small."""
    tiny = x < 2.0**-126
    bits = where(tiny, x * 2.0**24, x).bits_as(torch.int32) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    k = (bits >> 23).to(torch.float32) - where(tiny, x.like(127 + 24), 127)
    m = ((bits & 0x7FFFFF) + _BITS_OF_ROOT_HALF).bits_as(torch.float32)
    s = (m - 1) / (m + 1)
    series = s * polynomial(s * s, [2 / n for n in range(1, 11, 2)])
    usual = multiply_add(k, _LOG_2_HIGH, multiply_add(k, _LOG_2_LOW, series))
    unusual = where(x.equals(0), -math.inf, where(x > 0, x, math.nan))
    return where((x > 0) & (x < math.inf), usual, unusual)


@_float32
def log1p(x: Value) -> Value:
    """The last term gives back what rounding took from 1 + x."""
    whole = 1 + x
    return log(whole) + where(abs(x) < 1, (x - (whole - 1)) / whole, 0)


@_float32
def tanh(x: Value) -> Value:
    grown = _small_expm1(2 * minimum(abs(x), 10))
    return intrinsic("copysign", grown / (grown + 2), x)


def sigmoid(x: Value) -> Value:
    return 1 / (1 + exp(-x))


@_float32
def atanh(x: Value) -> Value:
    return intrinsic("copysign", log1p(2 * abs(x) / (1 - abs(x))) / 2, x)


@_float32
def erf(x: Value) -> Value:
    t = 1 / multiply_add(abs(x), _ERF_RATE, 1)
    far = intrinsic("copysign", 1 - t * polynomial(t, _ERF_TERMS) * exp(-x * x), x)
    terms = [2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1) for n in range(6)]
    return where(abs(x) < 0.5, x * polynomial(x * x, terms), far)


def sin_of_half_turns(x: Value) -> Value:
    """sin πx, for |x| ≤ ½."""
    terms = [(-1) ** (n // 2) * math.pi**n / math.factorial(n) for n in range(1, 13, 2)]
    return x * polynomial(x * x, terms)


def sqrt(x: Value) -> Value:
    return intrinsic("sqrt", x)
