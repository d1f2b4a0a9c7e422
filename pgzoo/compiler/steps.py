"""Runs a program on live state, with every tensor at a fixed place."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pgzoo.base import torch_private
from pgzoo.base.tensors import quick_view, whole
from pgzoo.compiler.cuda_graphs import as_graph, fits_a_graph
from pgzoo.compiler.kernels import bind_kernels
from pgzoo.compiler.program import Input, Program
from pgzoo.compiler.python_state import reach, tensors_in


class RecordedStep:
    """Calls a compiled package, or else the kernels that Python would have called.

    `root` must be built like the one on which the program was recorded. Arguments and results
    are `quick_view`s, and each call overwrites the results of the last.
    """

    def __init__(self, program: Program, root: object, package: Path | None = None) -> None:
        state = tensors_in(reach(root))
        inputs = [_initial(each, state) for each in program.inputs]
        numbers = torch.tensor([*program.numbers, 0.0])  # an input cannot be empty
        sources = [
            (each.source, tensor) for each, tensor in zip(program.inputs, inputs, strict=True)
        ]
        self._arguments = [quick_view(tensor) for source, tensor in sources if source == "argument"]
        self._shapes = [argument.shape for argument in self._arguments]
        self._calls: list[Callable[[], object]] = [
            getattr(tensor, source) for source, tensor in sources if source.endswith("_")
        ]
        if package is None:
            kernels, outputs = bind_kernels(program, inputs, numbers)
            self._calls += kernels
            if fits_a_graph(program):
                changed = [tensor for source, tensor in sources if source == "state"]
                self._calls = as_graph(self._calls, changed)
        else:
            outputs = [layout.zeros() for layout in program.output_layouts]
            run = torch_private.load_package(package)
            self._calls.append(partial(run, [*inputs, numbers, *outputs]))
        self.outputs = dict(zip(program.outputs, outputs, strict=True))
        self._results = [quick_view(output) for output in outputs]

    def fits(self, arguments: Sequence[Any]) -> bool:
        """Whether these have the shapes that were recorded."""
        return [argument.shape for argument in arguments] == self._shapes

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        for own, given in zip(self._arguments, arguments, strict=True):
            own[...] = given
        with torch_private.inference_mode(True):
            for call in self._calls:
                call()
        return self._results


def _initial(each: Input, state: dict[str, Tensor]) -> Tensor:
    shape, _, dtype, device = each.layout
    if each.source == "state":
        tensor = whole(state[each.key])
        assert (tensor.shape, tensor.dtype) == (shape, dtype), each.key
        return tensor
    if each.source == "constant" and each.key:
        return torch.frombuffer(bytearray(each.key), dtype=dtype).view(shape).to(device)
    return each.layout.zeros()
