"""A digest of functions, classes and the values that they use, which repeats between processes."""

import hashlib
import pickle
import sys
import uuid
from copy import copy
from types import CodeType, FunctionType, ModuleType
from typing import Any

from gymnasium import Space

from pgzoo.base.bytecode import globals_in, imports_in
from pgzoo.base.errors import is_installed
from pgzoo.discovery.own_modules import text_of


def digest_of(code: object) -> tuple[str, list[str]]:
    """With the modules that the user's own code among it lies in or imports."""
    file = _Hashing()
    pickler = _CodePickler(file)
    try:
        pickler.dump(code)
    except Exception:  # what cannot be read is never taken for the same
        return uuid.uuid4().hex[:12], ["__main__"]
    return file.digest.hexdigest()[:12], pickler.own


class _Hashing:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.write = self.digest.update


class _CodePickler(pickle.Pickler):
    """Writes what code does, so that the bytes repeat between processes. They are never loaded.

    Code in a file is that file's text. A script's own is its bytecode and the values that it uses,
    because the script also holds the call that is being repeated with more seeds.
    """

    def __init__(self, file: _Hashing) -> None:
        super().__init__(file, protocol=5)
        self.own: list[str] = []
        self._file = file
        self._seen: dict[int, object] = {}

    def persistent_id(self, item: Any) -> object:
        if isinstance(item, str | bytes):
            self._file.write(repr(item).encode())  # the memo would record which equal texts are one
            return 0
        if isinstance(item, set | frozenset):
            return sorted(map(repr, item))
        if isinstance(item, ModuleType):
            return [item.__name__, self._own_text(item)]
        if isinstance(item, CodeType):
            return [item.co_code, list(item.co_consts), list(item.co_names)]
        if isinstance(item, property):
            return [item.fget]
        if isinstance(item, staticmethod | classmethod):
            return [item.__func__]
        if not isinstance(item, type | FunctionType):
            return None
        if id(item) in self._seen:
            return [item.__qualname__]
        self._seen[id(item)] = item
        if item.__module__ != "__main__" and "<" not in item.__qualname__:
            return [item.__qualname__, self._own_text(sys.modules.get(item.__module__))]
        self.own += [
            item.__module__,
            *(() if isinstance(item, type) else imports_in(item.__code__)),
        ]
        return [item.__qualname__, *(_members(item) if isinstance(item, type) else _body(item))]

    def reducer_override(self, item: Any) -> Any:
        if not isinstance(item, Space):
            return NotImplemented
        unused: Any = copy(item)
        unused._np_random = None  # any run seeds it, and draws from it
        return unused.__reduce_ex__(5)

    def _own_text(self, module: ModuleType | None) -> bytes:
        file = getattr(module, "__file__", None)
        if module and file and not is_installed(file):
            self.own.append(module.__name__)
            return text_of(module)
        return b""


def _members(cls: type) -> list[object]:
    """Without what Python itself caches on a class, such as `__dict__` and `_abc_impl`."""
    return [
        *cls.__bases__,
        *(
            [name, value]
            for name, value in vars(cls).items()
            if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
            if name != "__annotate_func__"  # its closure holds the class's line number
        ),
    ]


def _body(function: FunctionType) -> list[object]:
    names = dict.fromkeys(globals_in(function.__code__))
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        [function.__globals__[name] for name in names if name in function.__globals__],
    ]
