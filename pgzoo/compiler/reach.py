"""Everything that a step can reach from Python: its tensors, and the state that is no tensor.

Compiled code replays tensor calls only. A counter in an attribute, a closure or a global would
stop counting, so a step that changes any such value must not be compiled.
"""

import hashlib
import pickle
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from torch import Tensor

from pgzoo.seeds import own_streams

# Their code keeps no state of a run, and walking through it would take long.
_LIBRARIES = {"pgzoo", "torch", "numpy", "gymnasium", "scipy", *sys.stdlib_module_names}
_ATOMS = (str, bytes, int, float, complex, type(None))


def reach(root: object) -> dict[str, Any]:
    """The tensors and plain values that hang from `root`, each under its shortest path."""
    leaves: dict[str, Any] = {}
    seen: dict[int, object] = {}
    queue: deque[tuple[str, Any]] = deque([("", root)])
    while queue:
        path, item = queue.popleft()
        if isinstance(item, (Tensor, *_ATOMS)):
            leaves[path] = item
        elif id(item) not in seen:
            seen[id(item)] = item
            queue += ((f"{path}.{key}".removeprefix("."), child) for key, child in _children(item))
    return leaves


def tensors_in(leaves: Mapping[str, Any]) -> dict[str, Tensor]:
    return {path: leaf for path, leaf in leaves.items() if isinstance(leaf, Tensor)}


@contextmanager
def left_as_found(state: Sequence[Tensor]) -> Iterator[None]:
    """Undo what the block does to these tensors and to the random generators."""
    saved = [tensor.clone() for tensor in state]
    try:
        with own_streams():
            yield
    finally:
        for tensor, before in zip(state, saved, strict=True):
            tensor.copy_(before)


def first_change(before: Mapping[str, Any], after: Mapping[str, Any]) -> str | None:
    """The path of a value that differs, or of a tensor that was replaced."""
    for path in {**before, **after}:
        old, new = before.get(path, ...), after.get(path, ...)
        if old is not new and (isinstance(old, Tensor) or repr(old) != repr(new)):
            return path
    return None


def _children(item: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(item, Mapping):
        return [(key if isinstance(key, _ATOMS) else i, item[key]) for i, key in enumerate(item)]
    if isinstance(item, list | tuple | set | frozenset | deque):
        return enumerate(item)
    if isinstance(item, partial):
        return [("func", item.func), *enumerate(item.args), *item.keywords.items()]
    if isinstance(item, MethodType):
        return [("self", item.__self__), ("func", item.__func__)]
    if isinstance(item, staticmethod | classmethod):
        return [("func", item.__func__)]
    if isinstance(item, property):
        return [("get", item.fget)]
    if isinstance(item, FunctionType):
        return _function_children(item)
    if isinstance(item, type):
        bases = enumerate(item.__bases__)
        return [] if _is_library(item.__module__) else [*_own_members(item), *bases]
    if isinstance(item, ModuleType):
        return [] if _is_library(item.__name__) else _own_members(item)
    return _object_children(item)


def _function_children(function: FunctionType) -> Iterator[tuple[object, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            yield name, cell.cell_contents
    if not _is_library(function.__module__):
        yield from vars(function).items()
        yield "defaults", (function.__defaults__, function.__kwdefaults__)
        names = dict.fromkeys(_names(function.__code__))
        yield from ((n, function.__globals__[n]) for n in names if n in function.__globals__)


def _object_children(item: Any) -> Iterator[tuple[object, Any]]:
    kind = type(item)
    slots = [name for base in kind.__mro__ for name in getattr(base, "__slots__", ())]
    yield from ((name, getattr(item, name, None)) for name in slots if not name.startswith("__"))
    yield from getattr(item, "__dict__", {}).items()
    yield "class", kind
    if kind.__module__.partition(".")[0] in ("numpy", "random", "itertools", "builtins"):
        # Arrays, generators and iterators keep their state where only pickling sees it.
        try:
            yield "content", hashlib.sha256(pickle.dumps(item)).digest()
        except Exception:
            frame = getattr(item, "gi_frame", None)
            yield "content", frame and (frame.f_lasti, dict(frame.f_locals))


def _own_members(owner: type | ModuleType) -> list[tuple[str, Any]]:
    hidden = [name for name in vars(owner) if name.startswith("__") and name != "__call__"]
    return [(name, member) for name, member in vars(owner).items() if name not in hidden]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _is_library(module: str | None) -> bool:
    return module != "__main__" and str(module).partition(".")[0] in _LIBRARIES
