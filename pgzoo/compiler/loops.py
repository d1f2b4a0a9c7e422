"""Repeats steps: in one native call if all are native, and else with Python between them."""

import math
import time
from collections.abc import Sequence
from functools import partial
from itertools import chain, groupby

from torch import Tensor

from pgzoo.base.tensors import one_number
from pgzoo.compiler.listing import Listing, Work
from pgzoo.compiler.native.linking import Entry, Segment
from pgzoo.compiler.native.machine import Machine


class Loop:
    """Its turns take the `bodies` in rotation. It ends early after a turn that sets `halt`."""

    def __init__(
        self, bodies: Sequence[Sequence[Work]], halt: Tensor, machine: Machine | None
    ) -> None:
        self._bodies = [_joined(body, machine) for body in bodies]
        self._halt, self._halted = halt, one_number(halt)
        self._tables = [table for body in self._bodies if len(body) == 1 for table in _native(body)]
        self._machine = machine if len(self._tables) == len(bodies) else None
        self._call = self._as_segment(0) if self._machine else None

    def run(
        self, turns: int, deadline: float = math.inf, first: int = 0, blind: bool = False
    ) -> int:
        """Returns the turns taken. Only Python looks at the clock, and at `halt` unless `blind`."""
        if listing := Listing.open:
            with Listing.into(None):
                turns = self.run(turns, deadline, first, blind)
            listing.calls += self._bodies[first] if turns == 1 else [self._fixed(turns)]
            return turns
        if self._call:
            table = self._call.table
            table[2], table[3] = turns, first
            self._call.run()
            return int(table[4])
        bodies, halted, now = self._bodies, self._halted, time.monotonic
        for turn in range(first, first + turns):
            for call in bodies[turn % len(bodies)]:
                call()
            if (not blind and halted[()]) or now() > deadline:
                return turn + 1 - first
        return turns

    def _fixed(self, turns: int) -> Work:
        return self._as_segment(turns).run if self._machine else partial(self.run, turns)

    def _as_segment(self, turns: int) -> Segment:
        assert self._machine
        tables = [table.address for table in self._tables]
        operands = (turns, 0, 0, self._halt.data_ptr(), len(tables), *tables)
        entry = Entry(self._machine.repeat, operands, (self._tables, self._halt))
        return Segment(self._machine, [entry], [])


def _native(calls: Sequence[Work]) -> list[Segment]:
    owners = (getattr(call, "__self__", None) for call in calls)
    return [owner for owner in owners if isinstance(owner, Segment)]


def _joined(calls: Sequence[Work], machine: Machine | None) -> list[Work]:
    """Native neighbours become one call."""
    joined: list[Work] = []
    for is_native, group in groupby(calls, lambda call: bool(_native([call]))):
        if is_native and machine:
            entries = chain(*(segment.entries for segment in _native([*group])))
            joined.append(Segment(machine, entries, []).run)
        else:
            joined += group
    return joined
