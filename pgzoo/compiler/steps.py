"""The two ways to run a program on live state: traced, and compiled."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from pgzoo import torch_private
from pgzoo.compiler.kernels import bind_kernels
from pgzoo.compiler.program import Input, Program
from pgzoo.compiler.reach import reach, tensors_in
from pgzoo.compiler.recorder import whole


class RecordedStep(ABC):
    """`root` must be built like the one on which the program was recorded."""

    def __init__(self, program: Program, root: object) -> None:
        state = tensors_in(reach(root))
        self.output_names = list(program.outputs)
        self._inputs = [_initial(each, state) for each in program.inputs]
        self._numbers = torch.tensor([*program.numbers, 0.0])  # an input cannot be empty
        sources = [
            (each.source, tensor) for each, tensor in zip(program.inputs, self._inputs, strict=True)
        ]
        self._signature = _signature([tensor for source, tensor in sources if source == "argument"])
        self._draws = [
            getattr(tensor, source) for source, tensor in sources if source.endswith("_")
        ]

    def fits(self, arguments: Sequence[Tensor]) -> bool:
        """A call checks nothing, so it must get only the shapes that were recorded."""
        return _signature(arguments) == self._signature

    @abstractmethod
    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        """The next call may overwrite the results."""


class TracedStep(RecordedStep):
    """Calls the kernels that Python would, without autograd, views or allocation between them."""

    def __init__(self, program: Program, root: object) -> None:
        super().__init__(program, root)
        self._kernels, self._outputs, read = bind_kernels(program, self._inputs, self._numbers)
        self._copies = [
            (i, self._inputs[i].copy_) for i in range(len(self._signature)) if i in read
        ]
        self._kernels[:0] = self._draws

    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        with torch_private.inference_mode(True):
            for position, copy in self._copies:
                copy(arguments[position])
            for kernel in self._kernels:
                kernel()
        return self._outputs


class CompiledStep(RecordedStep):
    def __init__(self, program: Program, root: object, package: Path) -> None:
        super().__init__(program, root)
        self._run = torch_private.load_package(package)
        self._others = [*self._inputs[len(self._signature) :], self._numbers]

    def __call__(self, *arguments: Tensor) -> Sequence[Tensor]:
        for draw in self._draws:
            draw()
        with torch_private.inference_mode(True):
            return self._run([*map(Tensor.contiguous, arguments), *self._others])


def _signature(tensors: Sequence[Tensor]) -> list[object]:
    return [(tensor.shape, tensor.dtype) for tensor in tensors]


def _initial(each: Input, state: dict[str, Tensor]) -> Tensor:
    shape, _, dtype = each.layout
    if each.source == "state":
        tensor = whole(state[each.key])
        assert (tensor.shape, tensor.dtype) == (shape, dtype), each.key
        return tensor
    if each.source == "constant" and each.key:
        return torch.frombuffer(bytearray(each.key), dtype=dtype).view(shape)
    return each.layout.zeros()
