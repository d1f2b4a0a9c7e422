"""Gives each value of a program a tensor that never moves.

Since nothing moves, every view is taken once, here, and so is all that is constant. What remains
is the arithmetic.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pgzoo.compiler.program import Call, Program, tensors_among
from pgzoo.compiler.recorder import storage_of

Work = list[tuple[Call, list[Tensor]]]


class Bound(NamedTuple):
    work: Work
    """Each call on real tensors, with those that its results go into."""
    outputs: list[Tensor]
    lasting: set[int]
    """The storages whose content matters after the step."""
    fixed: set[int]
    """All the storages that are not scratch."""


def bind(program: Program, inputs: Sequence[Tensor], places: Mapping[str, Tensor]) -> Bound:
    """`places` are tensors that the outputs of their names are copied into."""
    work: Work = []

    def place(call: Call) -> Any:
        if call.operator.is_view or call.name == "aten._unsafe_view.default":
            view = call.operator(*call.args, **call.kwargs)
            # Some, such as `to`, give a view only when they can.
            if all(storage_of(each) == storage_of(call.args[0]) for each in tensors_among(view)):
                return view
        if isinstance(alpha := call.kwargs.get("alpha"), Tensor):
            call.kwargs["alpha"] = alpha.item()
        if is_in_place(call):
            results = tensors_among(call.kwargs.get("out", call.args[0]))[: len(call.results)]
        else:
            results = [layout.zeros() for layout in call.results]
        work.append((call, results))
        return results

    numbers = torch.tensor([*program.numbers, 0.0])  # it cannot be empty
    outputs = dict(zip(program.outputs, program.interpret(inputs, numbers, place), strict=True))
    for name, target in places.items():
        work.append((Call("aten.copy_.default", (target, outputs[name]), {}, ()), [target]))

    def storages(source: str) -> set[int]:
        pairs = zip(inputs, program.inputs, strict=True)
        return {storage_of(tensor) for tensor, each in pairs if each.source == source}

    outputs |= places
    lasting = storages("state") | storages("argument") | set(map(storage_of, outputs.values()))
    work = _needed_for(work, set(lasting))
    work, constant = _without_constants(work, storages("constant") | {storage_of(numbers)})
    return Bound(
        work, [*outputs.values()], lasting, lasting | constant | {*map(storage_of, inputs)}
    )


def _needed_for(work: Work, needed: set[int]) -> Work:
    kept = []
    for call, results in reversed(work):
        if has_side_effects(call, results) or not needed.isdisjoint(map(storage_of, results)):
            needed |= _storages_read(call)
            kept.append((call, results))
    return kept[::-1]


def _without_constants(work: Work, constant: set[int]) -> tuple[Work, set[int]]:
    """Do now what would give the same at every step. Returns the rest, and what is constant."""
    changed = {storage_of(each) for call, results in work if is_in_place(call) for each in results}
    changed = changed.union(*(_storages_read(c) for c, _ in work if "batch_norm" in c.name))
    rest = []
    for call, results in work:
        written = set(map(storage_of, results))
        if has_side_effects(call, results) or written & changed or _storages_read(call) - constant:
            rest.append((call, results))
        else:
            results[0].copy_(call.operator(*call.args, **call.kwargs))
            constant |= written
    return rest, constant


def _storages_read(call: Call) -> set[int]:
    name = call.name.split(".")[1]
    takes_a_shape = call.name.startswith("aten.") and (name.endswith("_like") or name[:4] == "new_")
    return set(map(storage_of, tensors_among((call.args[takes_a_shape:], call.kwargs))))


def reuse_memory(uses: list[list[Tensor]], fixed: set[int]) -> None:
    """Move each scratch tensor into one that is no longer needed, so that they fit in the cache."""
    views: dict[int, list[Tensor]] = defaultdict(list)
    last_use: dict[int, int] = {}
    storages = [
        dict.fromkeys(s for s in map(storage_of, tensors) if s not in fixed) for tensors in uses
    ]
    for index, tensors in enumerate(uses):
        last_use |= dict.fromkeys(storages[index], index)
        for tensor in tensors:
            views[storage_of(tensor)].append(tensor)
    homes: dict[int, Any] = {}
    free: dict[object, list[Any]] = defaultdict(list)
    for index, in_use in enumerate(storages):
        for storage in (storage for storage in in_use if storage not in homes):
            own = views[storage][0].untyped_storage()
            alike = free[own.nbytes(), own.device]
            home = homes[storage] = alike.pop() if alike else own
            for view in views[storage]:
                view.set_(home, view.storage_offset(), view.shape, view.stride())
        for storage in (storage for storage in in_use if last_use[storage] == index):
            free[homes[storage].nbytes(), homes[storage].device].append(homes[storage])


def is_in_place(call: Call) -> bool:
    return call.name.split(".")[1].endswith("_") or "out" in call.kwargs


def is_random(call: Call) -> bool:
    return torch.Tag.nondeterministic_seeded in call.operator.tags


def has_side_effects(call: Call, results: list[Tensor]) -> bool:
    """Batch normalisation has several results, and changes its running statistics as well."""
    return len(results) != 1 or is_random(call)
