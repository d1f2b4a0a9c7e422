"""Hands a recorded step's kernels to a GPU all at once."""

import gc
from collections.abc import Sequence

import torch
from torch import Tensor

from pgzoo.compiler.kernels import Kernel
from pgzoo.compiler.program import Program
from pgzoo.compiler.python_state import left_as_found


def fits_a_graph(program: Program) -> bool:
    """A graph repeats only what runs on the GPU: no work on the CPU, and no operator in Python."""
    devices = {layout.device for call in program.calls for layout in call.results}
    return devices == {"cuda"} and all(call.name.startswith("aten.") for call in program.calls)


def as_graph(kernels: Sequence[Kernel], state: Sequence[Tensor]) -> list[Kernel]:
    """One call in place of the kernels, on the same memory; or the kernels, if CUDA refuses."""
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()  # type: ignore[no-untyped-call]

    def run() -> None:
        for kernel in kernels:
            kernel()

    gc.collect()  # freeing an earlier graph would break the capture
    with left_as_found(state), torch.no_grad():
        torch.cuda.synchronize()
        try:
            with torch.cuda.stream(stream):
                run()  # cuBLAS and cuDNN set themselves up at first, which a graph cannot hold
                with torch.cuda.graph(graph, stream=stream):
                    run()
        except RuntimeError:
            return list(kernels)
        finally:
            torch.cuda.synchronize()
    # The default argument keeps the kernels' scratch memory alive for the graph.
    return [lambda scratch=kernels: graph.replay()]  # type: ignore[misc]
