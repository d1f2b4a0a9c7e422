"""A recorded step: plain data, so that it can be sent to another process."""

import copyreg
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor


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
    def of(cls, tensor: Tensor) -> Layout:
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
        return _operator(self.name)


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
    numbers: list[float] = field(default_factory=list)
    """Python floats such as γ and τ. They are inputs too, so that a sweep compiles only once."""

    def interpret(
        self, inputs: Sequence[Tensor], numbers: Tensor, perform: Callable[[Call], Any]
    ) -> list[Tensor]:
        """Hand each call to `perform`, with tensors in place of its slots. Returns the outputs."""
        results: list[Tensor] = []
        values: dict[str, Any] = {"input": inputs, "result": results, "number": numbers}

        def fetch(item: Any) -> Any:
            return values[item.kind][item.index] if isinstance(item, Slot) else item

        for call in self.calls:
            bound = call._replace(args=mapped(fetch, call.args), kwargs=mapped(fetch, call.kwargs))
            results += tensors_among(perform(bound))
        return [fetch(slot) for slot in self.outputs.values()]


@cache
def _operator(name: str) -> Any:
    return operator.attrgetter(name)(torch.ops)


def mapped(function: Callable[[Any], Any], nest: Any) -> Any:
    """With `function` applied to all that is no list, tuple or dict. torch's own takes longer."""
    if isinstance(nest, dict):
        return {key: mapped(function, item) for key, item in nest.items()}
    if isinstance(nest, list | tuple):
        items = [mapped(function, item) for item in nest]
        return items if isinstance(nest, list) else tuple(items)
    return function(nest)


def tensors_among(nest: object) -> list[Tensor]:
    if isinstance(nest, dict | list | tuple):
        items = nest.values() if isinstance(nest, dict) else nest
        return [tensor for item in items for tensor in tensors_among(item)]
    return [nest] if isinstance(nest, Tensor) else []


def _torch_constant(name: str) -> Any:
    return getattr(torch, name.removeprefix("torch."))


# By themselves these pickle under the name of whichever module happens to have imported torch.
copyreg.pickle(torch.memory_format, lambda each: (_torch_constant, (str(each),)))
