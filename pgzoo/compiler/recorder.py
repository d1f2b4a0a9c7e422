"""Runs a step once, and writes down the operators that it calls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from pgzoo.base.tensors import whole
from pgzoo.base.torch_private import OperatorHook
from pgzoo.compiler.program import (
    Call,
    Input,
    Layout,
    NotCompilable,
    Program,
    Slot,
    mapped,
    tensors_among,
)

MAX_CALLS = 20_000

Step = Callable[..., Mapping[str, Tensor]]

_READS = {"item", "tolist", "numpy", "__array__", "__dlpack__", "__bool__", "__float__", "__int__"}
_DRAWS = {
    "aten.rand.default": "uniform_",
    "aten.rand_like.default": "uniform_",
    "aten.randn.default": "normal_",
    "aten.randn_like.default": "normal_",
}
# Operators whose last argument may be a number, and their forms that take a tensor there.
_TAKES_NUMBER = {
    f"aten.{name}{suffix}.{overload}": f"aten.{name}{suffix}.Tensor"
    for name in ("add", "sub", "mul", "div", "lerp")
    for suffix in ("", "_")
    for overload in ("Tensor", "Scalar")
}


def record(step: Step, arguments: Sequence[Tensor], state: Mapping[str, Tensor]) -> Program:
    """Run `step(*arguments)`. `state` is every tensor that outlives the step, by its path."""
    recorder = _Recorder(arguments, state)
    _NoReading.depth += 1
    try:
        with _NoReading(), OperatorHook(recorder.handle):
            outputs = step(*arguments)
    finally:
        _NoReading.depth -= 1
    for name, output in outputs.items():
        if not isinstance(output, Tensor):
            raise NotCompilable(f"its result '{name}' is not a tensor")
        recorder.program.outputs[name] = recorder.slot(output)
    return recorder.program


def record_without_effect(routine: Callable[[], object]) -> tuple[Program, dict[str, Tensor]]:
    """For pgzoo's own code. Every tensor that it meets is state, and none is changed yet."""
    recorder = _Recorder((), None)
    with torch.no_grad(), OperatorHook(recorder.handle):
        routine()
    return recorder.program, recorder.met


def count_calls(step: Step, arguments: Sequence[Tensor]) -> int:
    calls: list[object] = []

    def count(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        calls.append(operator)
        return operator(*args, **kwargs)

    with OperatorHook(count):
        step(*arguments)
    return len(calls)


def can_skip(done: Tensor) -> bool:
    """For leaving a loop whose remaining turns would change nothing: `if can_skip(done): break`.

    It is false while a step is being recorded, so the record has every turn.
    """
    return not _NoReading.depth and bool(done)


def storage_of(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class _NoReading(TorchFunctionMode):
    depth = 0

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if getattr(func, "__name__", "") in _READS:
            raise NotCompilable(f"it reads a tensor back to Python with {func.__name__}()")
        return func(*args, **(kwargs or {}))


class _Recorder:
    def __init__(self, arguments: Sequence[Tensor], state: Mapping[str, Tensor] | None) -> None:
        self.program = Program()
        self.met: dict[str, Tensor] = {}
        self._pretends = state is None
        self._results, self._in_order = 0, True
        self._slots: dict[int, Slot] = {}
        self._alive: list[Tensor] = []  # so that no id is used twice
        self._paths = {
            storage_of(tensor): path for path, tensor in reversed([*(state or {}).items()])
        }
        self._bases: dict[int, Slot] = {}
        self._made: set[int] = set()
        for tensor in arguments:
            self._name(tensor, self._input("argument", None, tensor))

    def handle(self, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = str(func)
        _refuse_data_dependence(func, args)
        slots, keyword_slots = mapped(self.slot, args), mapped(self.slot, kwargs)
        changes_state = self._pretends and name.split(".")[1].endswith("_")
        result = args[0] if changes_state else func(*args, **kwargs)
        # Inputs are drawn first, so after any other random call they would be out of order.
        self._in_order &= name in _DRAWS or torch.Tag.nondeterministic_seeded not in func.tags
        if name in _DRAWS and self._in_order:
            # As an input, a draw can be given to two forms of a step, to compare them.
            self._name(result, self._input(_DRAWS[name], None, result))
            return result
        if torch.Tag.inplace_view in func.tags:
            name = name.replace("_.", ".")  # a slot's shape never changes
        if name in _TAKES_NUMBER and result.dtype == torch.float32 and result.is_cpu:
            if isinstance(kwargs.get("alpha"), float):
                keyword_slots["alpha"] = self._number(kwargs["alpha"])
            elif isinstance(args[-1], int | float) and len(args) == 2 + ("lerp" in name):
                name, slots = _TAKES_NUMBER[name], (*slots[:-1], self._number(args[-1]))
        for tensor, slot in self._call(name, slots, keyword_slots, tensors_among(result)):
            self._name(tensor, slot)
        return result

    def slot(self, item: Any) -> Any:
        if isinstance(item, torch.Generator):
            raise NotCompilable("it draws from a generator of its own")
        if not isinstance(item, Tensor):
            return item
        if id(item) not in self._slots:
            self._name(item, self._outside(item))
        return self._slots[id(item)]

    def _outside(self, tensor: Tensor) -> Slot:
        """State enters as its whole storage, because views of it must see each other's changes."""

        def derive(name: str, *args: object, result: Tensor = tensor) -> Slot:
            return self._call(f"aten.{name}", args, {}, [result])[0][1]

        storage, start = storage_of(tensor), tensor.storage_offset()
        if self._pretends and storage not in self._paths:
            self.met[self._paths.setdefault(storage, str(storage))] = tensor
        if storage not in self._paths or not tensor.numel():
            if storage in self._made and tensor.numel():
                raise NotCompilable("it shares memory between tensors in a way that is not tracked")
            value = tensor.detach().contiguous()
            content = bytes(value.flatten().view(torch.uint8).tolist())
            return derive("clone.default", self._input("constant", content, value), result=value)
        if storage not in self._bases:
            self._bases[storage] = self._input("state", self._paths[storage], whole(tensor))
        base, shape = self._bases[storage], list(tensor.shape)
        if not tensor.is_contiguous():
            return derive("as_strided.default", base, shape, list(tensor.stride()), start)
        return derive(
            "view.default", derive("slice.Tensor", base, 0, start, start + tensor.numel()), shape
        )

    def _number(self, value: float) -> Slot:
        self.program.numbers.append(value)
        return Slot("number", len(self.program.numbers) - 1)

    def _input(self, source: str, key: object, like: Tensor) -> Slot:
        self.program.inputs.append(Input(source, key, Layout.of(like)))
        return Slot("input", len(self.program.inputs) - 1)

    def _call(
        self, name: str, args: Any, kwargs: Any, results: list[Tensor]
    ) -> list[tuple[Tensor, Slot]]:
        if len(self.program.calls) == MAX_CALLS:
            raise NotCompilable(f"it makes more than {MAX_CALLS:,} tensor calls")
        self.program.calls.append(Call(name, tuple(args), kwargs, tuple(map(Layout.of, results))))
        first, self._results = self._results, self._results + len(results)
        return [(tensor, Slot("result", index)) for index, tensor in enumerate(results, first)]

    def _name(self, tensor: Tensor, slot: Slot) -> None:
        self._slots[id(tensor)] = slot
        self._alive.append(tensor)
        self._made.add(storage_of(tensor))


def _refuse_data_dependence(func: Any, args: tuple[Any, ...]) -> None:
    if torch.Tag.data_dependent_output in func.tags:
        raise NotCompilable("it reads a tensor back to Python")
    by_position = str(func) == "aten.index.Tensor" and not any(
        index is not None and index.dtype == torch.bool for index in args[1]
    )
    if torch.Tag.dynamic_output_shape in func.tags and not by_position:
        raise NotCompilable(f"the shape of {func}'s result depends on the data")
