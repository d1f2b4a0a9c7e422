"""Decides when two runs are the same experiment: by their settings, and by the user's own code."""

import dis
import hashlib
import io
import json
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pgzoo.base.errors import Refused, blame, is_installed
from pgzoo.planning.config import PYTHON_OBJECT, Settings
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.manifest import config_settings


def settings_of(plan: Plan) -> Settings:
    """What `config.toml` would hold, less the seed."""
    settings: Settings = json.loads(json.dumps(config_settings(plan)))
    del settings["seed"]
    return settings


def fingerprint(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=str).encode()).hexdigest()[:12]


def env_digest(plan: Plan) -> str:
    return _digest([getattr(plan.env.maker, "entry_point", plan.env.maker), plan.env.args])[0]


def code_digest(plan: Plan) -> str:
    """Changes with the user's environment, wrappers and plugins. Empty if the plan has none."""
    env = plan.env
    versions = {p.name: p.version for p in plan.plugins if p.package != "pgzoo"}
    with blame(Refused, "Could not load a part"):
        parts = [part.load() for part in plan.parts.values() if part.plugin in versions]
    maker = getattr(env.maker, "entry_point", env.maker)
    digest, own_code = _digest([maker, env.args, env.wrappers, parts, [*versions.values()]])
    return digest if own_code or versions or PYTHON_OBJECT in str(settings_of(plan)) else ""


def _digest(code: object) -> tuple[str, bool]:
    buffer = io.BytesIO()
    pickler = _CodePickler(buffer)
    with blame(Refused, "The environment and the parts must be picklable to reach a worker"):
        pickler.dump(code)
    return hashlib.sha256(buffer.getvalue()).hexdigest()[:12], pickler.met_own_code


class _CodePickler(pickle.Pickler):
    """Writes what code does, so that the bytes repeat between processes. They are never loaded.

    Code in a file is that file's text. A script's own is its bytecode and the values that it uses,
    because the script also holds the call that is being repeated with more seeds.
    """

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.met_own_code = False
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
        self.met_own_code = True
        return [item.__qualname__, *(_members(item) if isinstance(item, type) else _body(item))]

    def _own_text(self, module: ModuleType | None) -> bytes:
        file = getattr(module, "__file__", None)
        if file and not is_installed(file):
            self.met_own_code = True
            with suppress(OSError):
                return Path(file).read_bytes()
        return b""


def _members(cls: type) -> list[object]:
    """Without what Python itself caches on a class, such as `__dict__` and `_abc_impl`."""
    return [
        *cls.__bases__,
        *(
            [name, value]
            for name, value in vars(cls).items()
            if isinstance(value, FunctionType) or not name.startswith(("__", "_abc_"))
        ),
    ]


def _body(function: FunctionType) -> list[object]:
    names = dict.fromkeys(_names_in(function.__code__))
    return [
        function.__code__,
        function.__defaults__,
        function.__kwdefaults__,
        [cell.cell_contents for cell in function.__closure__ or ()],
        [function.__globals__[name] for name in names if name in function.__globals__],
    ]


def _names_in(code: CodeType) -> list[str]:
    """The globals that it reads, and not the attributes that share their names."""
    own = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*own, *(name for each in inner for name in _names_in(each))]
