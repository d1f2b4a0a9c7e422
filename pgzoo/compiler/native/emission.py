"""The loops of maps, scatters and reductions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pgzoo.compiler.native.llvm_text import Function, Index, Lanes, Place, is_uniform, literal
from pgzoo.compiler.native.primitives import Kernel, Reduction, Scatter
from pgzoo.compiler.native.values import DTYPES, Value, multiply_add

Strides = Mapping[int, Sequence[int]]

_CHAINS = 4  # vectors that a reduction adds up side by side, to hide each addition's latency
_STRIDED_COST = 12  # of a gather or a scatter, in plain loads


class _Loops:
    """A kernel's loops, with vectors along the axis on which they cost least."""

    def __init__(self, function: Function, kernel: Kernel, width: int) -> None:
        shape, strides = kernel.joined_loops()
        # The last axis, of length 1, is for a kernel that cannot use vectors.
        self.shape, self.strides = (*shape, 1), {key: (*each, 0) for key, each in strides.items()}
        self.function, self.width, self._size = function, width, kernel.size
        axes = [axis for axis in reversed(range(len(self.shape))) if self._allows(kernel, axis)]
        self.axis = min(axes, key=self._cost)
        if function.span:
            self.shape = (function.span[1], *self.shape[1:])
        self.index: list[Index] = [0] * len(self.shape)
        self.lanes = Lanes(1, 1)

    @property
    def place(self) -> Place:
        return Place(self.index, self.axis, self.lanes, self.strides)

    def nest(
        self, axes: Sequence[int], body: Callable[..., Any], kind: str = "", *carried: str
    ) -> Any:
        """`body(*carried)` at each turn of these loops. It may pass on one value of this `kind`."""
        if not axes:
            return body(*carried)
        (axis, *inner), typed = axes, [(kind, value) for value in carried]
        step = self.width if axis == self.axis else 1
        turns, rest = divmod(self.shape[axis], step)

        def turn(index: Index, *values: str, used: int = step) -> Any:
            self.index[axis] = index if axis else self.function.plus(self.function.first, index)
            if axis == self.axis:
                self.lanes = Lanes(step, used) if carried else Lanes.holding(used)
            return self.nest(inner, body, kind, *values)

        results = self.function.loop(turns, step, turn, typed)
        return turn(turns * step, *results, used=rest) if rest else results

    def _allows(self, kernel: Kernel, axis: int) -> bool:
        """A scatter's lanes must go to places that are known to differ."""
        (store, *_), single = kernel.stores, self.shape[axis] == 1
        if single or not isinstance(kernel, Scatter) or store.offset is None:
            return True
        apart = bool(self.strides[id(store.view)][axis])
        return apart and is_uniform(store.offset, self.strides, axis)

    def _cost(self, axis: int) -> float:
        length = self.shape[axis]
        strided = sum(strides[axis] > 1 for strides in self.strides.values())
        return (self._size + _STRIDED_COST * strided) * -(-length // self.width) / length


def emit_map(function: Function, kernel: Kernel, width: int) -> None:
    loops = _Loops(function, kernel, width)

    def body() -> None:
        known = function.evaluate(kernel.values(), loops.place, {})
        for store in kernel.stores:
            function.store(store, loops.place, known)

    loops.nest([*(a for a in range(len(loops.shape)) if a != loops.axis), loops.axis], body)


def emit_reduction(function: Function, kernel: Reduction, width: int) -> None:
    (store,), loops = kernel.stores, _Loops(function, kernel, width)
    dtype, element = store.value.dtype, DTYPES[store.value.dtype]
    order = [*(a for a in range(len(loops.shape)) if a != loops.axis), loops.axis]
    kept = [axis for axis in order if loops.strides[id(store.view)][axis]]
    along_lanes = loops.axis not in kept
    loops.width = min(_CHAINS * width, Lanes.holding(loops.shape[loops.axis]).width)
    neutral = f"splat ({element} {literal(kernel.neutral, dtype)})"
    a, b = Value("given", dtype), Value("given", dtype)
    pair, term = kernel.combine(a, b), store.value
    is_dot = pair.op == "add" and term.op == "mul" and term.is_float
    grown = multiply_add(*term.args, a) if is_dot else kernel.combine(a, term)  # type: ignore[call-arg]

    def accumulate(total: str) -> list[str]:
        lanes = loops.lanes
        result = function.evaluate([grown], loops.place, {a: total})[grown]
        if along_lanes and lanes.used < lanes.width:
            kind = lanes.of(element)
            result = function.put(
                f"select {lanes.of('i1')} {lanes.mask}, {kind} {result}, {kind} {total}"
            )
        return [result]

    def one_result() -> None:
        lanes = Lanes(loops.width, loops.width) if along_lanes else loops.lanes
        reduced = [axis for axis in order if axis not in kept]
        (total,) = loops.nest(reduced, accumulate, lanes.of(element), neutral)
        while along_lanes and lanes.width > 1:
            whole, half = lanes.of(element), lanes.width // 2
            halves = [
                function.shuffle(whole, total, "poison", range(i, i + half)) for i in (0, half)
            ]
            lanes = Lanes(half, half)
            place = loops.place._replace(lanes=lanes)
            total = function.evaluate([pair], place, dict(zip((a, b), halves, strict=True)))[pair]
        function.store(store, loops.place._replace(lanes=lanes), {store.value: total})

    loops.nest(kept, one_result)
