"""Writes one kernel as LLVM's text: its loops, and its values as vectors."""

import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pgzoo.compiler.native.primitives import Store, View
from pgzoo.compiler.native.values import DTYPES, Value, in_order

Index = str | int
Carried = list[tuple[str, str]]
"""Values that pass from one turn of a loop to the next, each with its type."""

_OF_FLOATS = {"add": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv"}
_OF_FLOATS |= {"lt": "fcmp olt", "le": "fcmp ole", "eq": "fcmp oeq"}
_OF_SIGNED = {"div": "sdiv", "lt": "icmp slt", "le": "icmp sle", "eq": "icmp eq"}
_OF_UNSIGNED = {"div": "udiv", "lt": "icmp ult", "le": "icmp ule", "eq": "icmp eq"}
_OF_BOOLEANS = _OF_UNSIGNED | {"add": "or", "mul": "and"}
_SUFFIXES = {"float": "f32", "double": "f64"}


class Lanes(NamedTuple):
    """A vector of `width` elements, of which the first `used` are real."""

    width: int
    used: int

    @classmethod
    def holding(cls, count: int) -> Lanes:
        return cls(1 << (count - 1).bit_length(), count)

    def of(self, element: str) -> str:
        return f"<{self.width} x {element}>"

    def listed(self, element: str, numbers: Sequence[object]) -> str:
        return f"<{', '.join(f'{element} {number}' for number in numbers)}>"

    @property
    def mask(self) -> str:
        return self.listed("i1", [int(lane < self.used) for lane in range(self.width)])


class Place(NamedTuple):
    """Where a kernel's loops have come to. Its vectors run along `axis`."""

    turns: Sequence[Index]
    axis: int
    lanes: Lanes
    strides: Mapping[int, Sequence[int]]
    """By the `id` of each view."""


class Function:
    """It takes the addresses of its `operands`, and returns 0 or a fault.

    With a `span`, it does only those turns of its outermost loop, and takes their start first.
    """

    def __init__(self, span: tuple[int, int] | None = None) -> None:
        self.span = span
        self.first: Index = "%first" if span else 0
        self.operands: list[Tensor] = []
        self.declarations: set[str] = set()
        self._slots: dict[int, str] = {}
        self._entry = ["%first = load i64, ptr %operands"] if span else []
        self._lines: list[str] = []
        self._block = "body"
        self._count = 0

    def text(self) -> str:
        lines = [*self._entry, "br label %body", "body:", *self._lines, "ret i32 0"]
        return "(ptr %operands) nounwind {\n" + "\n".join(lines) + "\n}\n"

    def arguments(self) -> list[int]:
        return [*(self.span or ())[:1], *(tensor.data_ptr() for tensor in self.operands)]

    def put(self, instruction: str) -> str:
        self._count += 1
        self._lines.append(f"%v{self._count} = {instruction}")
        return f"%v{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def call(self, result: str, name: str, *arguments: tuple[str, str], flags: str = "") -> str:
        self.declarations.add(f"declare {result} @{name}({', '.join(t for t, _ in arguments)})")
        text = f"call {flags}{result} @{name}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.put(text)
        self.do(text)
        return ""

    def stack(self, size: int) -> str:
        self._entry.append(f"%s{len(self._entry)} = alloca [{size} x i8], align 64")
        return f"%s{len(self._entry) - 1}"

    def loop(
        self, turns: int, step: int, body: Callable[..., Any], carried: Carried | None = None
    ) -> list[str]:
        """Calls `body(index, *carried)` once. It returns what to carry on."""
        types, values = [t for t, _ in carried or ()], [v for _, v in carried or ()]
        if turns <= 1:
            return (body(0, *values) or []) if turns else values
        self._count += 1
        name, before, top = f"l{self._count}", self._block, len(self._lines) + 2
        self.do(f"br label %{name}")
        self._begin(name)
        results = body(f"%{name}.i", *(f"%{name}.{n}" for n in range(len(values)))) or []
        following = self.put(f"add nuw nsw i64 %{name}.i, {step}")
        names = ["i", *range(len(values))]
        self._lines[top:top] = [
            f"%{name}.{n} = phi {kind} [{first}, %{before}], [{then}, %{self._block}]"
            for n, kind, first, then in zip(
                names, ["i64", *types], ["0", *values], [following, *results], strict=True
            )
        ]
        more = self.put(f"icmp ult i64 {following}, {turns * step}")
        self.do(f"br i1 {more}, label %{name}, label %{name}.end")
        self._begin(f"{name}.end")
        return results

    def plus(self, a: Index, b: Index) -> Index:
        if isinstance(a, int) and isinstance(b, int):
            return a + b
        return a if b == 0 else b if a == 0 else self.put(f"add nsw i64 {a}, {b}")

    def address(self, tensor: Tensor, index: Sequence[Index], strides: Sequence[int]) -> str:
        if (start := tensor.data_ptr()) not in self._slots:
            slot = self._slots[start] = f"%p{len(self.operands)}"
            position = len(self.operands) + bool(self.span)
            self._entry += [
                f"{slot}.at = getelementptr i64, ptr %operands, i64 {position}",
                f"{slot} = load ptr, ptr {slot}.at",
            ]
            self.operands.append(tensor)
        pointer = self._slots[start]
        for turn, stride in zip(index, strides, strict=True):
            pointer = self.moved(pointer, turn, stride * tensor.element_size())
        return pointer

    def moved(self, pointer: str, count: Index, size: int) -> str:
        if count == 0 or size == 0:
            return pointer
        return self.put(f"getelementptr inbounds [{size} x i8], ptr {pointer}, i64 {count}")

    def shuffle(self, kind: str, a: str, b: str, picks: Sequence[int]) -> str:
        lanes = Lanes(len(picks), len(picks))
        order = f"{lanes.of('i32')} {lanes.listed('i32', picks)}"
        return self.put(f"shufflevector {kind} {a}, {kind} {b}, {order}")

    def read(
        self, pointer: str, element: str, lanes: Lanes, stride: int = 1, offsets: str = ""
    ) -> str:
        kind = lanes.of(element)
        if not stride and not offsets:
            one = self.put(f"load <1 x {element}>, ptr {pointer}, align 1")
            everywhere = f"{lanes.of('i32')} zeroinitializer"
            return self.put(
                f"shufflevector <1 x {element}> {one}, <1 x {element}> poison, {everywhere}"
            )
        if (stride == 1 or lanes.width == 1) and not offsets and lanes.used == lanes.width:
            return self.put(f"load {kind}, ptr {pointer}, align 1")
        name, at = self._masked(pointer, element, lanes, stride, offsets, ("load", "gather"))
        rest = (lanes.of("i1"), lanes.mask), (kind, "zeroinitializer")
        return self.call(kind, name, at, ("i32", "1"), *rest)

    def write(self, pointer: str, element: str, lanes: Lanes, value: str, stride: int = 1) -> None:
        kind = lanes.of(element)
        if (stride == 1 or lanes.width == 1) and lanes.used == lanes.width:
            self.do(f"store {kind} {value}, ptr {pointer}, align 1")
            return
        name, at = self._masked(pointer, element, lanes, stride, "", ("store", "scatter"))
        self.call("void", name, (kind, value), at, ("i32", "1"), (lanes.of("i1"), lanes.mask))

    def evaluate(
        self, roots: Sequence[Value], place: Place, known: dict[Value, str]
    ) -> dict[Value, str]:
        """Adds these values, and all that they need, to those that are `known`."""
        alike: dict[object, str] = {}
        for value in in_order(roots):
            if value not in known:
                arguments = [known[each] for each in value.args]
                view = value.detail
                detail = (
                    (view.tensor.data_ptr(), view.strides) if value.op == "load" else repr(view)
                )
                key = value.op, value.dtype, detail, *arguments, *(a.dtype for a in value.args)
                if key not in alike:
                    alike[key] = self._instruction(value, arguments, place)
                known[value] = alike[key]
        return known

    def store(self, store: Store, place: Place, known: Mapping[Value, str]) -> None:
        view, lanes, value = store.view, place.lanes, known[store.value]
        strides, element = place.strides[id(view)], _in_memory(view)
        pointer = self.address(view.tensor, place.turns, strides)
        if store.offset is not None:
            pointer = self._moved_by_first(pointer, view, lanes, known[store.offset])
        if view.tensor.dtype == torch.bool:
            value = self.put(f"zext {lanes.of('i1')} {value} to {lanes.of('i8')}")
        if store.adds:
            old = self.read(pointer, element, lanes, strides[place.axis] or 1)
            adding = _operation("add", view.tensor.dtype)
            value = self.put(f"{adding} {lanes.of(element)} {old}, {value}")
        self.write(pointer, element, lanes, value, strides[place.axis])

    def _begin(self, block: str) -> None:
        self.do(f"{block}:")
        self._block = block

    def _masked(
        self, pointer: str, element: str, lanes: Lanes, stride: int, offsets: str, names: Any
    ) -> tuple[str, tuple[str, str]]:
        """The function for a partial or a strided access, and its argument that says where."""
        if stride == 1 and not offsets:
            return f"llvm.masked.{names[0]}.{_suffix(lanes, element)}.p0", ("ptr", pointer)
        index = "i64" if offsets or stride * lanes.width >= 2**31 else "i32"
        steps = lanes.listed(index, [lane * stride for lane in range(lanes.width)])
        steps = self.put(f"add {lanes.of(index)} {steps}, {offsets}") if offsets else steps
        each = self.put(f"getelementptr {element}, ptr {pointer}, {lanes.of(index)} {steps}")
        name = f"llvm.masked.{names[1]}.{_suffix(lanes, element)}.v{lanes.width}p0"
        return name, (lanes.of("ptr"), each)

    def _moved_by_first(self, pointer: str, view: View, lanes: Lanes, offsets: str) -> str:
        first = self.put(f"extractelement {lanes.of('i64')} {offsets}, i32 0")
        return self.moved(pointer, first, view.tensor.element_size())

    def _instruction(self, value: Value, arguments: list[str], place: Place) -> str:
        lanes, element = place.lanes, DTYPES[value.dtype]
        kind = lanes.of(element)
        typed = [(lanes.of(DTYPES[a.dtype]), n) for a, n in zip(value.args, arguments, strict=True)]
        match value.op:
            case "constant":
                return f"splat ({element} {literal(value.detail, value.dtype)})"
            case "same":
                return arguments[0]
            case "load":
                return self._load(value, arguments, place)
            case "cast":
                return self._cast(arguments[0], value.args[0].dtype, value.dtype, lanes)
            case "bitcast":
                return self.put(f"bitcast {' '.join(typed[0])} to {kind}")
            case "select":
                return self.put(f"select {', '.join(map(' '.join, typed))}")
            case "intrinsic":
                return self.call(kind, f"llvm.{value.detail}.{_suffix(lanes, element)}", *typed)
            case "c":
                return self._lane_by_lane(value.detail, element, lanes, arguments)
            case "require":
                self._require(arguments[1], lanes, value.detail)
                return arguments[0]
        return self.put(
            f"{_operation(value.op, value.args[0].dtype)} {' '.join(typed[0])}, {arguments[1]}"
        )

    def _load(self, load: Value, offsets: list[str], place: Place) -> str:
        view, lanes = load.detail, place.lanes
        strides = place.strides[id(view)]
        pointer = self.address(view.tensor, place.turns, strides)
        if offsets and is_uniform(load.args[0], place.strides, place.axis):
            pointer, offsets = self._moved_by_first(pointer, view, lanes, offsets[0]), []
        loaded = self.read(pointer, _in_memory(view), lanes, strides[place.axis], *offsets)
        if load.dtype != torch.bool:
            return loaded
        return self.put(f"icmp ne {lanes.of('i8')} {loaded}, zeroinitializer")

    def _cast(self, value: str, old: torch.dtype, new: torch.dtype, lanes: Lanes) -> str:
        if old.is_floating_point and new.itemsize < 4:
            return self._cast(self._cast(value, old, torch.int64, lanes), torch.int64, new, lanes)
        if DTYPES[old] == DTYPES[new]:
            return value
        if old.is_floating_point:
            how = (
                "fptosi"
                if not new.is_floating_point
                else "fpext"
                if new.itemsize == 8
                else "fptrunc"
            )
        elif new.is_floating_point:
            how = "sitofp" if old.is_signed else "uitofp"
        else:
            how = "trunc" if new.itemsize < old.itemsize else "sext" if old.is_signed else "zext"
        kind = lanes.of(DTYPES[new])
        cast = self.put(f"{how} {lanes.of(DTYPES[old])} {value} to {kind}")
        # LLVM may assume anything of a float that does not fit, even that it passes a range check.
        return self.put(f"freeze {kind} {cast}") if how == "fptosi" else cast

    def _lane_by_lane(self, name: str, element: str, lanes: Lanes, arguments: list[str]) -> str:
        kind = lanes.of(element)

        def body(lane: Index, done: str) -> list[str]:
            each = [
                (element, self.put(f"extractelement {kind} {a}, i64 {lane}")) for a in arguments
            ]
            result = self.call(element, name, *each)
            return [self.put(f"insertelement {kind} {done}, {element} {result}, i64 {lane}")]

        return self.loop(lanes.used, 1, body, [(kind, "zeroinitializer")])[0]

    def _require(self, holds: str, lanes: Lanes, fault: int) -> None:
        kind, bits = lanes.of("i1"), f"i{lanes.width}"
        fails = self.put(f"icmp ult {kind} {holds}, {lanes.mask}")
        fine = self.put(f"icmp eq {bits} {self.put(f'bitcast {kind} {fails} to {bits}')}, 0")
        name = fine[1:]
        self.do(f"br i1 {fine}, label %{name}.on, label %{name}.stop")
        self.do(f"{name}.stop:\nret i32 {fault}")
        self._begin(f"{name}.on")


def is_uniform(value: Value, strides: Mapping[int, Sequence[int]], axis: int) -> bool:
    """Whether it is the same all along a loop."""
    return not any(
        each.op == "product" or (each.op == "load" and strides[id(each.detail)][axis])
        for each in in_order([value])
    )


def literal(number: float, dtype: torch.dtype) -> str:
    if not dtype.is_floating_point:
        return str(int(number))
    with np.errstate(over="ignore"):
        exact = np.float32(number) if dtype == torch.float32 else number
    return f"0x{struct.pack('>d', exact).hex().upper()}"


def _operation(op: str, dtype: torch.dtype) -> str:
    if dtype.is_floating_point:
        return _OF_FLOATS[op]
    table = _OF_BOOLEANS if dtype == torch.bool else _OF_SIGNED if dtype.is_signed else _OF_UNSIGNED
    return table.get(op, op)


def _in_memory(view: View) -> str:
    return "i8" if view.tensor.dtype == torch.bool else DTYPES[view.tensor.dtype]


def _suffix(lanes: Lanes, element: str) -> str:
    return f"v{lanes.width}{_SUFFIXES.get(element, element)}"
