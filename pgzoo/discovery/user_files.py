"""Python files that the user names: environments, wrappers and plugins with no package."""

import hashlib
import io
import operator
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from pgzoo.base.errors import Refused, blame
from pgzoo.base.names import user_path

Code = type | FunctionType | ModuleType

_PREFIX = "pgzoo_file_"
_copies: Path | None = None


def load_file(path: str | Path) -> ModuleType:
    """Run the file as a module, once for each version of its text."""
    file = user_path(path).resolve()
    if not file.is_file():
        raise Refused(f"There is no file '{path}'.")
    with blame(Refused, f"Could not load '{path}'"):
        source = file.read_bytes()
        name = _PREFIX + hashlib.sha256(bytes(file) + source).hexdigest()[:16]
        if name not in sys.modules:
            if str(file.parent) not in sys.path:
                sys.path.append(str(file.parent))  # so that it can import its neighbours
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(file)
            try:
                exec(compile(source, file, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
    return sys.modules[name]


def path_of(module: str) -> str | None:
    """The file that `load_file` ran as this module, if it did."""
    return sys.modules[module].__file__ if module.startswith(_PREFIX) else None


def name_of_copy(path: str) -> str:
    """Where a file's copy lies, in the folder of copies on another machine."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return f"{_PREFIX}{hashlib.sha256(ascii(path).encode()).hexdigest()[:16]}/{name}"


def use_copies(folder: Path) -> None:
    """From now on, pickles from another machine find their files here."""
    global _copies
    _copies = folder


def pickle_for_worker(value: object, met: list[Code] | None = None) -> bytes:
    """Pickle lambdas and a script's classes by value, and those of user files by their path.

    Each class, function and module in the pickle is added to `met`.
    """
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: object) -> Any:
            if met is not None and isinstance(item, Code):
                met.append(item)
            if isinstance(item, type | FunctionType) and _is_named_in_file(item):
                return _find, (path_of(item.__module__), item.__qualname__)
            return super().reducer_override(item)

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue()


def _is_named_in_file(item: type | FunctionType) -> bool:
    return str(item.__module__).startswith(_PREFIX) and "<" not in item.__qualname__


def _find(path: str, qualified_name: str) -> Any:
    if _copies and (copy := _copies / name_of_copy(path)).exists():
        path = str(copy)
    return operator.attrgetter(qualified_name)(load_file(path))
