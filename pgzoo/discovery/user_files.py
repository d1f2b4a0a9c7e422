"""Python files that the user names: environments, wrappers and plugins with no package."""

import hashlib
import io
import operator
import os
import sys
from annotationlib import Format, get_annotations
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from pgzoo.base.errors import USER_FILES, Refused, blame
from pgzoo.base.names import user_path
from pgzoo.discovery.own_modules import imports_of, own_modules, text_of, texts

Code = type | FunctionType | ModuleType

_loaded: dict[tuple[Path, bytes], ModuleType] = {}
_copies: Path | None = None


def load_file(path: str | Path, text: bytes | None = None) -> ModuleType:
    """Run the file as a module, once for each version of its text. `text` is an earlier one."""
    file = user_path(path).resolve()
    if text is None and not file.is_file():
        raise Refused(f"There is no file '{path}'.")
    with blame(Refused, f"Could not load '{path}'"):
        text = file.read_bytes() if text is None else text
        if (file, text) not in _loaded:
            if str(file.parent) not in sys.path:
                sys.path.append(str(file.parent))  # so that it can import its neighbours
            name = _module_name(file, text)
            module = sys.modules[name] = ModuleType(name)
            module.__file__, texts[module] = str(file), text
            try:
                exec(compile(text, file, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
            _loaded[file, text] = module
            own_modules(imports_of(text))  # which keeps their texts as they are now
    return _loaded[file, text]


def _module_name(file: Path, text: bytes) -> str:
    """It holds the path, so that a process which the file's own code starts can import it."""
    return f"{USER_FILES}{hashlib.sha256(text).hexdigest()[:8]}_{bytes(file).hex()}"


def path_of(module: str) -> str | None:
    """The file that `load_file` ran as this module, if it did."""
    return sys.modules[module].__file__ if module.startswith(USER_FILES) else None


def name_of_copy(path: str) -> str:
    """Where a file's copy lies, in the folder of copies on another machine."""
    name = path.replace("\\", "/").rpartition("/")[2]
    return f"{hashlib.sha256(ascii(path).encode()).hexdigest()[:16]}/{name}"


def use_copies(folder: Path) -> None:
    """From now on, pickles from another machine find their files here."""
    global _copies
    _copies = folder


def pickle_for_worker(value: object, met: list[Code] | None = None) -> bytes:
    """Pickle lambdas and a script's classes by value, and those of user files by their file.

    Each class, function and module in the pickle is added to `met`.
    """
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: object) -> Any:
            if met is not None and isinstance(item, Code):
                met.append(item)
            if isinstance(item, type | FunctionType) and _is_named_in_file(item):
                text = text_of(sys.modules[item.__module__])
                return _find, (path_of(item.__module__), text, item.__qualname__)
            if isinstance(item, FunctionType):
                _settle_annotations(item)
            return super().reducer_override(item)

    buffer = io.BytesIO()
    Pickler(buffer).dump(value)
    return buffer.getvalue()


def _settle_annotations(function: FunctionType) -> None:
    """cloudpickle evaluates them, although they may name what only a type checker imports."""
    try:
        get_annotations(function)
    except NameError:
        function.__annotations__ = get_annotations(function, format=Format.STRING)


def _is_named_in_file(item: type | FunctionType) -> bool:
    return bool(path_of(str(item.__module__))) and "<" not in item.__qualname__


def _find(path: str, text: bytes, qualified_name: str) -> Any:
    if _copies and (copy := _copies / name_of_copy(path)).exists():
        path = str(copy)
    return operator.attrgetter(qualified_name)(load_file(path, text))


class _Finder:
    """With `__path__`, it makes this module the package of every file, for such a process."""

    @staticmethod
    def find_spec(name: str, *_: object) -> ModuleSpec | None:
        if not name.startswith(USER_FILES):
            return None
        return spec_from_file_location(name, os.fsdecode(bytes.fromhex(name.rpartition("_")[2])))


__path__: list[str] = []
sys.meta_path.append(_Finder)
