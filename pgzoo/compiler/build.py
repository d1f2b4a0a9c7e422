"""Compiles one program: `python -m pgzoo.compiler.build FOLDER`.

It has a process of its own, so that a run never pays for importing the compiler, in time or in
memory, and so that several programs compile side by side.
"""

import os
import pickle
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pgzoo.base import torch_private
from pgzoo.compiler import layers
from pgzoo.compiler.program import Call, Program
from pgzoo.parallel import pooling  # noqa: F401 (it defines an operator)

_THIN = 4


def _product(left: Tensor, right: Tensor, bias: Tensor | None) -> Tensor:
    if left.shape[1] > _THIN and right.shape[1] > _THIN:
        return layers.product(left, right.t(), bias)
    # So thin a product costs less inside its neighbours' loops than as a call to BLAS.
    product = (left[:, None, :] * right.t()).sum(-1)
    return product if bias is None else product + bias


def _perform(call: Call) -> Any:
    args, kwargs = call.args, call.kwargs
    # Any part's matrix products get the best kernel, whichever layers it was written with.
    if call.name == "aten.mm.default":
        return _product(args[0], args[1], None)
    if call.name == "aten.addmm.default" and not kwargs and args[0].shape == args[2].shape[1:]:
        return _product(args[1], args[2], args[0])
    if isinstance(alpha := kwargs.get("alpha"), Tensor):
        return call.operator(args[0], args[1] * alpha)
    return call.operator(*args, **kwargs)


class _Replay(nn.Module):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self.program = program

    def forward(self, *tensors: Tensor) -> tuple[()]:
        """Takes the inputs, the numbers, and the tensors into which the outputs go."""
        count = len(self.program.inputs)
        outputs = self.program.interpret(tensors[:count], tensors[count], _perform)
        for place, output in zip(tensors[count + 1 :], outputs, strict=True):
            place.copy_(output)
        return ()


def _end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)  # the C++ compiler too


def main(folder: Path) -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    program, threads, precision = pickle.loads((folder / "program.pickle").read_bytes())
    torch.set_num_threads(threads)
    inputs = [each.layout.zeros() for each in program.inputs]
    inputs.append(torch.zeros(len(program.numbers) + 1))
    inputs += [layout.zeros() for layout in program.output_layouts]
    with layers.precision(precision):
        torch_private.compile_package(_Replay(program), inputs, threads, folder / "step.pt2")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
