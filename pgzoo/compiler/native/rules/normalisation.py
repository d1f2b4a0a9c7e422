"""Softmax, layer normalisation and batch normalisation, with their gradients."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from torch import Tensor

from pgzoo.compiler.native.elementary import exp, log, sqrt
from pgzoo.compiler.native.lowering import Lowering, rule, same
from pgzoo.compiler.native.rules.reductions import Dims, count_of, dims_of, mean_of, squared_gap
from pgzoo.compiler.native.values import Unsupported, where


def _exponentials(lower: Lowering, x: Tensor, top: Tensor, dims: Dims) -> tuple[Tensor, Tensor]:
    powers = lower.new(lambda x, top: exp(x - top), x, top)
    return powers, lower.reduce("sum", dims_of(x, dims), same, powers)


@rule("_softmax")
def _softmax(lower: Lowering, out: Tensor, x: Tensor, dim: int, _: bool) -> None:
    top = lower.reduce("max", [dim], same, x)
    lower.map(out, operator.truediv, *_exponentials(lower, x, top, dim))


@rule("_log_softmax")
def _log_softmax(lower: Lowering, out: Tensor, x: Tensor, dim: int, _: bool) -> None:
    top = lower.reduce("max", [dim], same, x)
    excess = lower.new(log, _exponentials(lower, x, top, dim)[1])
    lower.map(out, lambda x, top, excess: x - top - excess, x, top, excess)


@rule("logsumexp")
def _logsumexp(lower: Lowering, out: Tensor, x: Tensor, dims: Dims, *_: Any) -> None:
    if x.dtype != out.dtype:
        raise Unsupported
    top = lower.reduce("max", dims_of(x, dims), same, x)
    top = lower.new(lambda top: where(abs(top).equals(math.inf), 0, top), top)
    total = _exponentials(lower, x, top, dims)[1]
    lower.map(out, lambda total, top: log(total) + top, total.view_as(out), top.view_as(out))


@rule("_softmax_backward_data")
def _softmax_backward(lower: Lowering, out: Tensor, g: Tensor, y: Tensor, dim: int, _: Any) -> None:
    total = lower.reduce("sum", [dim], operator.mul, g, y)
    lower.map(out, lambda g, y, total: y * (g - total), g, y, total)


@rule("_log_softmax_backward_data")
def _log_softmax_backward(
    lower: Lowering, out: Tensor, g: Tensor, y: Tensor, dim: int, _: Any
) -> None:
    lower.map(
        out, lambda g, y, total: g - exp(y) * total, g, y, lower.reduce("sum", [dim], same, g)
    )


def _moments(lower: Lowering, x: Tensor, dims: Dims) -> tuple[Tensor, Tensor]:
    mean = mean_of(lower, dims, same, x)
    return mean, mean_of(lower, dims, squared_gap, x, mean)


def _standardised(lower: Lowering, x: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    return lower.new(lambda x, mean, scale: (x - mean) * scale, x, mean, scale)


def _affine(lower: Lowering, x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else lower.new(operator.mul, x, weight)
    return x if bias is None else lower.new(operator.add, x, bias)


def _backward(
    lower: Lowering,
    outs: Sequence[Tensor],
    wanted: Sequence[bool],
    g: Tensor,
    statistics: tuple[Tensor, Tensor, Tensor],
    weight: Tensor | None,
    within: list[int],
    across: list[int],
) -> None:
    """Moments were taken `within` some dimensions, and the weights are shared `across` others."""
    unit, places = _standardised(lower, *statistics), iter(outs)
    if len(outs) != sum(wanted):
        raise Unsupported
    if wanted[0] and not within:
        lower.map(next(places), operator.mul, _affine(lower, g, weight, None), statistics[2])
    elif wanted[0]:
        pull = _affine(lower, g, weight, None)
        means = mean_of(lower, within, same, pull), mean_of(lower, within, operator.mul, pull, unit)
        lower.map(
            next(places),
            lambda pull, unit, scale, mean, slope: scale * (pull - mean - unit * slope),
            *(pull, unit, statistics[2], *means),
        )
    for is_wanted, formula in zip(wanted[1:], (operator.mul, lambda g, _: g), strict=True):
        if is_wanted:
            place = next(places)
            lower.copy(place, lower.reduce("sum", across, formula, g, unit).view_as(place))


def _as_list(outs: Any) -> list[Tensor]:
    return [outs] if isinstance(outs, Tensor) else list(outs)


@rule("native_layer_norm")
def _layer_norm(
    lower: Lowering, outs: Any, x: Tensor, shape: list[int], weight: Any, bias: Any, epsilon: float
) -> None:
    out, mean, scale = outs
    found, variance = _moments(lower, x, list(range(-len(shape), 0)))
    lower.copy(mean, found)
    lower.map(scale, lambda variance: 1 / sqrt(variance + epsilon), variance)
    lower.copy(out, _affine(lower, _standardised(lower, x, mean, scale), weight, bias))


@rule("native_layer_norm_backward")
def _layer_norm_backward(
    lower: Lowering, outs: Any, g: Tensor, x: Tensor, shape: list[int], *rest: Any
) -> None:
    (mean, scale, weight, _, wanted), dims = rest, list(range(x.dim()))
    within, across = dims[-len(shape) :], dims[: -len(shape)]
    _backward(lower, _as_list(outs), wanted, g, (x, mean, scale), weight, within, across)


@rule("native_batch_norm")
def _batch_norm(lower: Lowering, outs: Any, x: Tensor, *rest: Any) -> None:
    weight, bias, running_mean, running_variance, training, momentum, epsilon = rest
    if x.dim() != 2:
        raise Unsupported
    mean, variance = _moments(lower, x, 0) if training else (running_mean, running_variance)
    scale = lower.new(lambda variance: 1 / sqrt(variance + epsilon), variance)
    lower.copy(outs[0], _affine(lower, _standardised(lower, x, mean, scale), weight, bias))
    if training:
        lower.copy(outs[1], mean[0])
        lower.copy(outs[2], scale[0])
    if training and running_mean is not None:
        count = count_of(x, 0)
        keep, unbiased = 1 - momentum, momentum * count / max(1, count - 1)
        lower.map(running_mean, lambda a, b: keep * a + momentum * b, running_mean, mean[0])
        lower.map(
            running_variance, lambda a, b: keep * a + unbiased * b, running_variance, variance[0]
        )


@rule("native_batch_norm_backward")
def _batch_norm_backward(lower: Lowering, outs: Any, g: Tensor, x: Tensor, *rest: Any) -> None:
    weight, running_mean, running_variance, mean, scale, training, epsilon, wanted = rest
    if x.dim() != 2:
        raise Unsupported
    if not training:
        mean, scale = running_mean, lower.new(lambda v: 1 / sqrt(v + epsilon), running_variance)
    _backward(lower, _as_list(outs), wanted, g, (x, mean, scale), weight, [0] * training, [0])
