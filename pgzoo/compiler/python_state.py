"""Everything that a step can reach from Python: its tensors, and the state that is no tensor.

A record repeats tensor calls only. A counter in an attribute, a closure or a global would
stop counting, so a step that changes any such value must not be recorded.
"""

import hashlib
import pickle
import sys
from collections import OrderedDict, deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count, repeat
from operator import getitem
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from gymnasium import Space
from torch import Tensor

from pgzoo.base.bytecode import nested_code
from pgzoo.base.errors import package_of
from pgzoo.base.seeds import own_streams

# Their code keeps no state of a run, and walking through it would take long.
_LIBRARIES = {"pgzoo", "torch", "numpy", "gymnasium", "scipy", *sys.stdlib_module_names}
_ATOMS = (str, bytes, int, float, complex, type(None))
_LEAVES = (Tensor, *_ATOMS)
_CODE = (type, FunctionType)
LENGTH = "<length>"  # a container's place for its size, which no key of a user's may take
_PLUMBING = {"_modules", "_buffers", "_parameters", "parts", "class", "func", "content", LENGTH}
_NEVER_THE_SAME = count()


class _EveryName:
    def __contains__(self, name: object) -> bool:
        return True


_EVERY_NAME = _EveryName()


Getter = Callable[[], Any]
Children = Iterator[tuple[object, Getter]]


class Place(NamedTuple):
    """Somewhere that holds a value. `get` reads it again."""

    path: str
    holder: object
    get: Getter
    value: Any
    owner: str
    """The module of the nearest object or code above it that is not a library's."""


def places(root: object, names: Container[str] | None = None) -> Iterator[Place]:
    """Breadth first. With `names`, only the attributes and globals that are called so."""
    seen: dict[int, object] = {}
    queue = deque([Place("", (), lambda: root, root, "")])
    while queue:
        yield (place := queue.popleft())
        path, item = place.path, place.value
        if not (is_leaf(item) or id(item) in seen or _never_changes(item)):
            seen[id(item)] = item
            module = getattr(item if isinstance(item, _CODE) else type(item), "__module__", None)
            owner = place.owner if is_library(module) else str(module)
            for key, get in _children(item, _EVERY_NAME if names is None else names):
                queue.append(Place(f"{path}.{key}".removeprefix("."), item, get, get(), owner))


def _never_changes(item: object) -> bool:
    return hasattr(type(item), "never_changes") or isinstance(item, Space)


def reach(root: object) -> dict[str, Any]:
    """The tensors and plain values that hang from `root`, each under its shortest path."""
    return {place.path: place.value for place in places(root) if is_leaf(place.value)}


def is_leaf(item: object) -> bool:
    return isinstance(item, _LEAVES)


def readable(path: str) -> str:
    return ".".join(name for name in path.split(".") if name not in _PLUMBING)


def tensors_in(leaves: Mapping[str, Any]) -> dict[str, Tensor]:
    return {path: leaf for path, leaf in leaves.items() if isinstance(leaf, Tensor)}


def state_of(root: object) -> dict[str, Tensor]:
    return tensors_in(reach(root))


@contextmanager
def left_as_found(state: Sequence[Tensor]) -> Iterator[None]:
    """Undo what the block does to these tensors and to the random generators."""
    saved = [tensor.detach().clone() for tensor in state]
    try:
        with own_streams():
            yield
    finally:
        for tensor, before in zip(state, saved, strict=True):
            tensor.detach().copy_(before)


def first_change(before: Mapping[str, Any], after: Mapping[str, Any]) -> str | None:
    """The path of a value that differs, or of a tensor that was replaced."""
    for path in {**before, **after}:
        old, new = before.get(path, ...), after.get(path, ...)
        if old is not new and (isinstance(old, Tensor) or repr(old) != repr(new)):
            return path
    return None


def _children(item: Any, names: Container[str]) -> Children:
    if isinstance(item, Mapping):
        for index, key in enumerate(item):
            yield key if isinstance(key, _ATOMS) else index, partial(item.get, key)
        yield LENGTH, item.__len__
    elif isinstance(item, list | tuple):
        yield from ((index, partial(getitem, item, index)) for index in range(len(item)))
        yield LENGTH, item.__len__
    elif isinstance(item, set | frozenset | deque):
        yield "content", partial(tuple, item)
    elif isinstance(item, partial):
        yield from _attributes(item, ["func", "args"])
        yield from _children(item.keywords, names)
    elif isinstance(item, MethodType):
        yield "self", lambda: item.__self__
        yield "func", lambda: item.__func__
    elif isinstance(item, staticmethod | classmethod):
        yield "func", lambda: item.__func__
    elif isinstance(item, property):
        yield "get", lambda: item.fget
    elif isinstance(item, FunctionType):
        yield from _function_children(item, names)
    elif isinstance(item, type):
        if not is_library(item.__module__):
            yield from _entries(vars(item), _own_members(item), names)
            yield "class", lambda: item.__bases__
    elif isinstance(item, ModuleType):
        if not is_library(item.__name__):
            yield from _entries(vars(item), _own_members(item), names)
    else:
        yield from _object_children(item, names)


def _function_children(function: FunctionType, names: Container[str]) -> Children:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if name in names:
            yield name, partial(_content_of_cell, cell)
    if not is_library(function.__module__):
        yield from _entries(vars(function), vars(function), names)
        yield "defaults", lambda: (function.__defaults__, function.__kwdefaults__)
        used = (name for code in nested_code(function.__code__) for name in code.co_names)
        found = [name for name in used if name in function.__globals__]
        yield from _entries(function.__globals__, found, names)


def _object_children(item: Any, names: Container[str]) -> Children:
    kind, own = type(item), getattr(item, "__dict__", {})
    slots = [name for base in kind.__mro__ for name in getattr(base, "__slots__", ())]
    yield from _attributes(item, [n for n in slots if n in names and not n.startswith("__")])
    # A class's default may be overridden on the instance later.
    defaults = [n for base in kind.__mro__[:-1] for n in _defaults(base) if n not in own]
    # Each torch module has a dozen empty tables. Anything put in one would show as a new place.
    keys = [key for key in own if names is not _EVERY_NAME or not _is_empty_table(own[key])]
    yield from _entries(own, [*keys, *defaults], names)
    yield "class", partial(type, item)
    if kind.__module__.partition(".")[0] in ("numpy", "random", "itertools", "builtins"):
        yield "content", partial(_hidden_state, item)


def _is_empty_table(item: object) -> bool:
    return type(item) in (OrderedDict, dict, set) and not item


def _hidden_state(item: Any) -> object:
    """Arrays, generators and iterators keep their state where only pickling sees it."""
    if type(item).__module__ == "itertools":  # these do not pickle
        return repr(item) if isinstance(item, count | repeat) else next(_NEVER_THE_SAME)
    try:
        return hashlib.sha256(pickle.dumps(item)).digest()
    except Exception:
        frame = getattr(item, "gi_frame", None)
        return frame and (frame.f_lasti, dict(frame.f_locals))


def _content_of_cell(cell: CellType) -> object:
    with suppress(ValueError):  # an empty cell
        return cell.cell_contents
    return None


def _attributes(item: object, keys: Iterable[str]) -> Children:
    return ((key, partial(getattr, item, key, None)) for key in keys)


def _entries(table: Mapping[str, Any], keys: Iterable[str], names: Container[str]) -> Children:
    return ((key, partial(table.get, key)) for key in dict.fromkeys(keys) if key in names)


def _defaults(kind: type) -> list[str]:
    if is_library(kind.__module__):
        return []
    return [name for name in _own_members(kind) if is_leaf(vars(kind)[name])]


def _own_members(owner: type | ModuleType) -> list[str]:
    return [name for name in vars(owner) if not name.startswith("__") or name == "__call__"]


def is_library(module: str | None) -> bool:
    return module != "__main__" and package_of(module) in _LIBRARIES
