"""Runs a program on live state, with every tensor at a fixed place."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from pgzoo.base.seeds import own_streams
from pgzoo.base.tensors import quick_view, whole
from pgzoo.base.torch_private import inference_mode
from pgzoo.compiler.binding import bind
from pgzoo.compiler.cuda_graphs import as_graph, fits_a_graph
from pgzoo.compiler.kernels import Kernel, torch_kernels
from pgzoo.compiler.listing import Listing, Work, listed
from pgzoo.compiler.native.draws import can_draw
from pgzoo.compiler.native.linking import Segment, link
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.program import Input, Program
from pgzoo.compiler.recorder import record_without_effect

_TAKEN_OFTEN = 8  # the same arguments, which are then copied by native code


class RecordedStep:
    """Native code on a `machine`, or else the kernels that Python would have called.

    `state` is by path, from a root that is built like the recorded one. The step reads its
    `arguments` and writes its `outputs` in place: those that are given, or tensors of its own.
    """

    run: Callable[[], object]

    def __init__(
        self,
        program: Program,
        state: Mapping[str, Tensor],
        machine: Machine | None = None,
        arguments: Sequence[Tensor] = (),
        outputs: Mapping[str, Tensor] | None = None,
        draws: Sequence[Tensor] | None = None,
    ) -> None:
        """With `draws`, it takes those in place of random numbers."""
        given = {"argument": iter(arguments), "draw": iter(draws or ())}
        sources = [each.source for each in program.inputs]
        inputs = [_initial(each, state, given) for each in program.inputs]
        pairs = list(zip(sources, inputs, strict=True))
        self.arguments = [quick_view(tensor) for source, tensor in pairs if source == "argument"]
        self._accepted: Sequence[Any] = ()
        bound = bind(program, inputs, outputs or {})
        self.outputs = dict(zip(program.outputs, bound.outputs, strict=True))

        to_draw = [pair for pair in pairs if pair[0].endswith("_") and draws is None]
        calls: list[Kernel] = [
            getattr(tensor, source)
            for source, tensor in to_draw
            if not (machine and can_draw(source, tensor))
        ]
        pace = None
        if machine:
            linked, pace = link(bound, [pair for pair in to_draw if can_draw(*pair)], machine)
            calls += linked
        else:
            calls += torch_kernels(bound)
            if fits_a_graph(program):
                calls = as_graph(calls, [tensor for source, tensor in pairs if source == "state"])
        self.calls, self.pace, self._machine = calls, pace, machine
        run = _all_of(calls)
        alone = len(calls) == 1 and isinstance(calls[0], Segment) and not pace
        self.run = run if alone else listed(partial(pace.run, run) if pace else run)

    def take(self, arguments: Sequence[Any]) -> bool:
        """Copy these `quick_view`s in, if they have the shapes that were recorded."""
        if arguments is not self._accepted:
            if [each.shape for each in arguments] != [own.shape for own in self.arguments]:
                return False
            self._accepted, self._copies = arguments, [*zip(self.arguments, arguments, strict=True)]
            self._times_taken, self._copy = 0, listed(self._copy_in)
        elif self._times_taken == _TAKEN_OFTEN and self._machine:
            pairs = [[*map(torch.from_numpy, pair)] for pair in self._copies]
            self._copy = repeated(lambda: [own.copy_(each) for own, each in pairs], self._machine)
        self._times_taken += 1
        self._copy()
        return True

    def _copy_in(self) -> None:
        for own, each in self._copies:
            own[...] = each


class Building:
    """Times what is built in the middle of a run, which is no part of its training time."""

    seconds = 0.0

    @classmethod
    @contextmanager
    def now(cls) -> Iterator[None]:
        began, before = time.perf_counter(), cls.seconds
        yield
        cls.seconds = before + time.perf_counter() - began


def repeated(routine: Work, machine: Machine | None, in_a_graph: bool = False) -> Work:
    """A fast form of pgzoo's own tensor code, which must change only tensors, and in place.

    On a GPU it stays as it is, unless it is small enough to be tried out `in_a_graph`.
    """
    with Building.now(), own_streams():
        program, state = record_without_effect(routine)
        if all(tensor.is_cpu for tensor in state.values()):
            return RecordedStep(program, state, machine).run
        return RecordedStep(program, state).run if in_a_graph else listed(routine)


class RepeatedFor[Source]:
    """Calls `routine(source)`, which becomes `repeated` once the same source has come twice.

    Its arithmetic must be exact, since a resumed run switches at another step.
    """

    def __init__(self, routine: Callable[[Source], None], machine: Machine | None) -> None:
        self._routine, self._machine = routine, machine
        self._source: object = None
        self._fast: Callable[[], object] | None = None

    def __call__(self, source: Source) -> None:
        if source is not self._source:
            self._source, self._fast = source, None
            Listing.spoil()
            self._routine(source)
            return
        self._fast = self._fast or repeated(partial(self._routine, source), self._machine)
        self._fast()


def _all_of(calls: Sequence[Kernel]) -> Work:
    def run() -> None:
        with inference_mode(True):
            for call in calls:
                call()

    return calls[0].run if len(calls) == 1 and isinstance(calls[0], Segment) else run


def _initial(each: Input, state: Mapping[str, Tensor], given: Mapping[str, Any]) -> Tensor:
    shape, _, dtype, device = each.layout
    if each.source == "state":
        tensor = whole(state[each.key])
        assert (tensor.shape, tensor.dtype) == (shape, dtype), each.key
        return tensor
    if each.source == "constant" and each.key:
        return torch.frombuffer(bytearray(each.key), dtype=dtype).view(shape).to(device)
    found: Tensor | None = next(
        given.get("draw" if each.source[-1] == "_" else each.source, iter(())), None
    )
    return each.layout.zeros() if found is None else found
