"""Random numbers inside a native step, by SplitMix64 (Steele, Lea and Flood, 2014).

The n-th number is a hash of the generator's state plus n strides, so all come at once.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from pgzoo.base.seeds import NATIVE_GENERATOR
from pgzoo.compiler.native.elementary import log, sin_of_half_turns, sqrt
from pgzoo.compiler.native.lowering import Lowering
from pgzoo.compiler.native.values import Value

# As signed numbers, which is how tensors hold their bits.
_STRIDE, *_MIXERS = (
    n - 2**64 for n in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


def can_draw(source: str, tensor: Tensor) -> bool:
    wanted = tensor.dtype == torch.float32 or (source, tensor.dtype) == ("uniform_", torch.float64)
    return wanted and tensor.is_cpu


def lower_draws(lower: Lowering, draws: Sequence[tuple[str, Tensor]]) -> None:
    """Fill each tensor as its in-place method would."""
    drawn = 0
    for source, tensor in draws:
        count = tensor.numel()
        strides = lower.table(torch.arange(drawn + 1, drawn + count + 1) * _STRIDE)
        formula = _normal if source == "normal_" else _FRACTIONS[tensor.dtype]
        lower.map(
            tensor.as_strided([count], [1]),
            lambda state, stride, formula=formula: formula(_mixed(state + stride)),
            NATIVE_GENERATOR,
            strides,
        )
        drawn += count
    if drawn:
        onwards = lower.table(torch.tensor(drawn) * _STRIDE)
        lower.map(
            NATIVE_GENERATOR, lambda state, onwards: state + onwards, NATIVE_GENERATOR, onwards
        )


def _mixed(bits: Value) -> Value:
    bits = (bits ^ (bits >> 30)) * _MIXERS[0]
    bits = (bits ^ (bits >> 27)) * _MIXERS[1]
    return bits ^ (bits >> 31)


def _fraction(bits: Value) -> Value:
    return (bits >> 40).to(torch.int32).to(torch.float32) * 2.0**-24


def _normal(bits: Value) -> Value:
    """Box and Muller's transform, of the top 24 bits and the next 24."""
    return sqrt(-2 * log(1 - _fraction(bits))) * sin_of_half_turns(_fraction(bits << 24) - 0.5)


_FRACTIONS = {
    torch.float32: _fraction,
    torch.float64: lambda bits: (bits >> 11).to(torch.float64) * 2.0**-53,
}
