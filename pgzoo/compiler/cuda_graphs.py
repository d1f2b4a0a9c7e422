"""Hands a recorded step's kernels to a GPU all at once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pgzoo.compiler.kernels import Kernel
from pgzoo.compiler.program import Program
from pgzoo.seeds import own_streams


def fits_a_graph(program: Program) -> bool:
    """A graph repeats only what runs on the GPU: no work on the CPU, and no operator in Python."""
    devices = {layout.device for call in program.calls for layout in call.results}
    return devices == {"cuda"} and all(call.name.startswith("aten.") for call in program.calls)


def as_graph(kernels: Sequence[Kernel], state: Sequence[Tensor]) -> Kernel:
    """The graph runs on the same fixed memory as the kernels. `state` is left as it was."""
    saved = [tensor.clone() for tensor in state]
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]
    torch.cuda.synchronize()
    with own_streams(), torch.no_grad():
        # cuBLAS and cuDNN set themselves up at their first call, which a graph cannot hold.
        for context in (torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream)):
            with context:
                for kernel in kernels:
                    kernel()
    for tensor, before in zip(state, saved, strict=True):
        tensor.copy_(before)
    return _Replay(graph.replay, kernels)


class _Replay:
    """Holds on to the kernels, whose scratch memory the graph uses."""

    def __init__(self, replay: Callable[[], None], kernels: Sequence[Kernel]) -> None:
        self._replay, self._kernels = replay, kernels

    def __call__(self) -> None:
        self._replay()
