"""Drop-in forms of torch's layer functions that pick the fastest kernel for the size and the CPU.

The choice follows from shapes and the CPU's make, never from timing, so results repeat. An
exported policy gets the plain forms, which take any batch size and need no pgzoo.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_exporting
from torch.nn import functional

from pgzoo.base import torch_private

_WIDE_PRODUCT = 2**21  # multiplications
_WIDE_LAYER = 2**14  # weights
_WIDE_TANH = 256  # features

# MKL, torch's default, leaves the AVX-512 units of AMD's CPUs idle. oneDNN uses them.
_PREFER_ONEDNN = (
    torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and "AMD" in str(torch.cpu.get_capabilities().get("cpu_name"))
)
_precision = "fp32"


@contextmanager
def precision(name: str) -> Iterator[None]:
    """With "bf16", wide products round their operands to bfloat16. All else stays float32."""
    global _precision
    before, _precision = _precision, name
    try:
        yield
    finally:
        _precision = before


def linear(features: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`features @ weight.T + bias`"""
    if weight.numel() < _WIDE_LAYER or is_exporting() or not _is_wide(features, weight):
        return functional.linear(features, weight, bias)
    output: Tensor = _WideLinear.apply(features, weight, bias)
    return output


def product(features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear` where no gradient is needed."""
    if not _is_wide(features, weight):
        return functional.linear(features, weight, bias)
    output: Tensor = torch.ops.pgzoo.wide_product.default(features, weight, bias, _precision)
    return output


def _wide_product(features: Tensor, weight: Tensor, bias: Tensor | None, precision: str) -> Tensor:
    if precision == "fp32":
        return torch_private.onednn_linear(features, weight, bias)
    output = functional.linear(features.bfloat16(), weight.bfloat16()).float()
    return output if bias is None else output.add_(bias)


# As an operator it is one call in a record, whichever kernel runs it.
_library: Any = torch.library.Library("pgzoo", "DEF")  # type: ignore[no-untyped-call]
_library.define("wide_product(Tensor x, Tensor weight, Tensor? bias, str precision) -> Tensor")
_library.impl("wide_product", _wide_product, "CPU")


def _is_wide(features: Tensor, weight: Tensor) -> bool:
    return (
        (_PREFER_ONEDNN or _precision == "bf16")
        and features.dim() == 2
        and features.dtype == torch.float32
        and features.is_cpu
        and features.shape[0] * weight.numel() >= _WIDE_PRODUCT
        and min(features.shape[0], *weight.shape) >= 16
    )


class _WideLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(features, weight)
        return product(features, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (gradient,), (features, weight) = gradients, ctx.saved_tensors
        of_features, of_weight, of_bias = ctx.needs_input_grad
        return (
            linear(gradient, weight.t()) if of_features else None,
            linear(gradient.t(), features.t()) if of_weight else None,
            gradient.sum(0) if of_bias else None,
        )


def tanh(values: Tensor) -> Tensor:
    """On wide layers, by way of the sigmoid, whose CPU kernel is several times as fast."""
    is_wide = not is_exporting() and values.shape[-1:] >= (_WIDE_TANH,) and values.is_cpu
    return (2 * values).sigmoid_().mul(2).sub_(1) if is_wide else values.tanh()
