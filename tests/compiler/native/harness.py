"""Runs a function of tensors natively and by torch, and compares all that it leaves."""

from functools import cache

import torch

from pgzoo.compiler.native.linking import Segment
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.program import tensors_among
from pgzoo.compiler.recorder import record
from pgzoo.compiler.steps import RecordedStep

WIDTHS = (4, 8, 16)
_OLDER_CPUS = {4: "x86-64-v2", 8: "x86-64-v3"}
_GUARD = 80  # elements on each side of every input


@cache
def machine_for(width):
    """Where this CPU has wider vectors, one that has no wider ones than these."""
    narrower = width < Machine().width
    return Machine(_OLDER_CPUS[width] if narrower else "", width)


def fenced(tensor):
    """A copy with the same strides, amid sevens that nothing may change."""
    span = sum((n - 1) * s for n, s in zip(tensor.shape, tensor.stride(), strict=True)) + 1
    memory = torch.full([max(0, span) + 2 * _GUARD], 7).to(tensor.dtype)
    return memory, memory.as_strided(tensor.shape, tensor.stride(), _GUARD).copy_(tensor)


def build(function, tensors, width):
    def step():
        return dict(enumerate(tensors_among(function(*tensors))))

    state = {str(index): tensor for index, tensor in enumerate(tensors)}
    return RecordedStep(record(step, (), state), state, machine_for(width))


def assert_as_torch(function, *inputs, width=16, native=True, rtol=2e-5, atol=2e-6):
    (memories, ours), (expected, theirs) = (zip(*map(fenced, inputs), strict=True) for _ in "ab")
    step = build(function, ours, width)
    results = tensors_among(function(*theirs))
    for _ in range(2):  # the second meets what the first left in the scratch memory
        for tensor, given in zip(ours, inputs, strict=True):
            tensor.detach().copy_(given)
        step.run()
    assert not native or all(isinstance(call, Segment) for call in step.calls), step.calls
    found = [*step.outputs.values(), *memories]
    torch.testing.assert_close(found, [*results, *expected], rtol=rtol, atol=atol, equal_nan=True)


def with_gradients(function):
    """The function's result, and the gradients of an uneven sum of it."""

    def both(weights, *inputs):
        leaves = [each.clone().requires_grad_() for each in inputs]
        result = function(*leaves)
        loss = (result.flatten() * weights[: result.numel()]).sum()
        return result.detach(), torch.autograd.grad(loss, leaves)

    return both
