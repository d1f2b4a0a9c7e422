"""Python files that the user names: environments, wrappers and plugins with no package."""

import hashlib
import io
import operator
import sys
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from pgzoo.errors import Refused, blame
from pgzoo.names import user_path

_PREFIX = "pgzoo_file_"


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


def pickle_for_worker(value: object) -> bytes:
    """Pickle lambdas and a script's classes by value, and those of user files by their path."""
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: object) -> Any:
            if isinstance(item, type | FunctionType) and _is_named_in_file(item):
                return _find, (sys.modules[item.__module__].__file__, item.__qualname__)
            return super().reducer_override(item)

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue()


def _is_named_in_file(item: type | FunctionType) -> bool:
    return str(item.__module__).startswith(_PREFIX) and "<" not in item.__qualname__


def _find(path: str, qualified_name: str) -> Any:
    return operator.attrgetter(qualified_name)(load_file(path))
