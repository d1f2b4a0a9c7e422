"""A recorded step: plain data, so that it can be compared, hashed and sent to another process."""

import hashlib
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pgzoo.base.torch_private import tree_leaves, tree_map


class NotCompilable(Exception):
    """Says why a step has to run as plain Python."""

    def __init__(self, reason: str, python_state: str = "") -> None:
        super().__init__(reason)
        self.python_state = python_state


@dataclass(frozen=True)
class Slot:
    """A value of the program: the `index`-th "input", "result" of a call, or "number"."""

    kind: str
    index: int


class Layout(NamedTuple):
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    dtype: torch.dtype
    device: str

    @classmethod
    def of(cls, tensor: Tensor) -> "Layout":
        return cls(tuple(tensor.shape), tensor.stride(), tensor.dtype, tensor.device.type)

    def zeros(self) -> Tensor:
        shape, stride, dtype, device = self
        return torch.empty_strided(shape, stride, dtype=dtype, device=device).zero_()


class Call(NamedTuple):
    name: str
    """Its name under `torch.ops`, such as `aten.mul.Tensor`."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    results: tuple[Layout, ...]

    @property
    def operator(self) -> Any:
        return operator.attrgetter(self.name)(torch.ops)


class Input(NamedTuple):
    source: str
    """One of "argument", "state" and "constant", or the in-place method that draws it."""
    key: Any
    """The state's path, or the constant's bytes."""
    layout: Layout


@dataclass
class Program:
    inputs: list[Input] = field(default_factory=list)
    """The arguments come first."""
    calls: list[Call] = field(default_factory=list)
    outputs: dict[str, Slot] = field(default_factory=dict)
    output_layouts: list[Layout] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)
    """Python floats such as γ and τ. They are inputs too, so that a sweep compiles only once."""

    def digest(self) -> str:
        """Covers all that compiled code depends on."""
        layouts = [each.layout for each in self.inputs]
        return hashlib.sha256(repr((layouts, self.calls, self.outputs)).encode()).hexdigest()

    def interpret(
        self, inputs: Sequence[Tensor], numbers: Tensor, perform: Callable[[Call], Any]
    ) -> list[Tensor]:
        """Hand each call to `perform`, with tensors in place of its slots. Returns the outputs."""
        results: list[Tensor] = []
        values: dict[str, Any] = {"input": inputs, "result": results, "number": numbers}

        def fetch(item: Any) -> Any:
            return values[item.kind][item.index] if isinstance(item, Slot) else item

        for call in self.calls:
            bound = call._replace(
                args=tree_map(fetch, call.args), kwargs=tree_map(fetch, call.kwargs)
            )
            results += tensors_among(perform(bound))
        return [fetch(slot) for slot in self.outputs.values()]


def tensors_among(nest: object) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nest) if isinstance(leaf, Tensor)]
