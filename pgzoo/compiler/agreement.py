"""Compares two forms of a step by all that they leave behind."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from pgzoo.base.errors import describe
from pgzoo.base.tensors import quick_view, whole
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.program import Program
from pgzoo.compiler.python_state import (
    left_as_found,
    state_of,
)
from pgzoo.compiler.recorder import storage_of
from pgzoo.compiler.steps import RecordedStep


def check_native(
    program: Program, root: object, arguments: Sequence[Tensor], machine: Machine
) -> str:
    """What is wrong with native code, unless it does what torch's kernels do, up to rounding."""
    state = state_of(root)
    storages = storages_in(state)
    draws = [getattr(e.layout.zeros(), e.source)() for e in program.inputs if e.source[-1] == "_"]

    def outcome(step: RecordedStep, given: Sequence[Tensor] = arguments) -> list[Tensor]:
        step.take([*map(quick_view, given)])
        return outcome_of(lambda: step.run() or step.outputs, storages)

    traced = RecordedStep(program, state, draws=draws)
    expected = outcome(traced)
    try:
        found = outcome(RecordedStep(program, state, machine, draws=draws))
    except Exception as error:
        return f"building native code failed with {describe(error)}"
    # Adam makes whole steps of gradients that are only rounding. Nudged inputs show where.
    nudged = (outcome(traced, [*map(_nudged, arguments)]) for _ in range(3))
    if agree(found, expected, storages) or agree(found, expected, storages, [*nudged]):
        return ""
    return "native code and torch's kernels did not agree"


def _nudged(tensor: Tensor) -> Tensor:
    return tensor * (1 + 1e-6 * torch.randn_like(tensor)) if tensor.is_floating_point() else tensor


def outcome_of(step: Callable[[], Any], storages: Sequence[Tensor]) -> list[Tensor]:
    """Copies of the storages after a step, and of the step's results. The step is undone."""
    with left_as_found(storages):
        results = step()
        return [tensor.detach().clone() for tensor in (*storages, *results.values())]


def agree(
    found: Sequence[Tensor],
    expected: Sequence[Tensor],
    storages: Sequence[Tensor],
    as_good: Sequence[Sequence[Tensor]] = (),
) -> bool:
    """Whether two outcomes differ by much less than the step changed them, or as others do.

    A few elements may differ more, since rounding can tip a comparison.
    """
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        if ours.shape != theirs.shape:
            return False
        if not torch.equal(ours, theirs):
            ours, theirs = ours.double(), theirs.double()
            change = theirs - storages[index].double() if index < len(storages) else theirs
            allowed = 1e-6 + 1e-4 * theirs.abs() + 1e-2 * change.nan_to_num(0, 0, 0).abs().max()
            allowed += 10 * sum((other[index].double() - theirs).abs() for other in as_good)
            same = (ours == theirs) | (ours.isnan() & theirs.isnan())
            if (same | ((ours - theirs).abs() <= allowed)).double().mean() < 0.98:
                return False
    return True


def storages_in(state: Mapping[str, Tensor]) -> list[Tensor]:
    """Each once: all of an optimizer's weights are views of one."""
    return [*{storage_of(t): whole(t) for t in state.values()}.values()]
