"""The user's own modules that some code may import, with their text as it was loaded."""

import sys
import warnings
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

from pgzoo.base.bytecode import imports_in
from pgzoo.base.errors import is_installed

texts: WeakKeyDictionary[ModuleType, bytes] = WeakKeyDictionary()
"""Of each module that has been met. Its file may have been saved again since."""


def is_own(path: str) -> bool:
    return not is_installed(path) and {"site-packages", "dist-packages"}.isdisjoint(
        Path(path).parts
    )


def text_of(module: ModuleType) -> bytes:
    if module not in texts:
        texts[module] = _read(getattr(module, "__file__", None))
    return texts[module]


def own_modules(names: Iterable[str], packages: Collection[str] = ()) -> dict[str, bytes]:
    """By file name, for these modules and all that they may import. Nothing is imported.

    Installed `packages` count too, but for the `__init__` files that only declare their parts.
    """
    found, seen, waiting = {}, {"__main__", "pgzoo"}, list(names)
    while waiting:
        name = waiting.pop()
        parent, top = name.rpartition(".")[0], name.partition(".")[0]
        if name in seen or top == "pgzoo" or not (top in packages or _is_own_package(top)):
            continue
        seen.add(name)
        waiting += [parent] if parent and top not in packages else []
        if (spec := _locate(name)) and spec.origin and spec.has_location:
            package = name if spec.submodule_search_locations is not None else parent
            text = text_of(sys.modules[name]) if name in sys.modules else _read(spec.origin)
            found["/".join([*filter(None, package.split(".")), Path(spec.origin).name])] = text
            waiting += imports_of(text, package)
    return found


@cache
def imports_of(text: bytes, package: str = "") -> list[str]:
    # A package may hold files that nothing imports, and that could not be.
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return list(imports_in(compile(text, "", "exec", dont_inherit=True), package))
    return []


def _is_own_package(name: str) -> bool:
    if name in sys.stdlib_module_names or (spec := _locate(name)) is None:
        return False
    places = [str(spec.origin)] if spec.has_location else spec.submodule_search_locations or []
    return any(map(is_own, places))


def _locate(name: str) -> ModuleSpec | None:
    """Like `find_spec`, which would import the module's parents."""
    parent = name.rpartition(".")[0]
    with suppress(ImportError, ValueError, KeyError):
        if not parent or name in sys.modules:
            return find_spec(name)
        if (spec := _locate(parent)) and spec.submodule_search_locations:
            return PathFinder.find_spec(name.rpartition(".")[2], [*spec.submodule_search_locations])
    return None


def _read(file: str | None) -> bytes:
    with suppress(OSError, TypeError):
        return Path(file).read_bytes()  # type: ignore[arg-type]
    return b""
