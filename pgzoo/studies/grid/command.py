"""The command that repeats a study."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pgzoo.base.names import dashed, flag
from pgzoo.base.options import show
from pgzoo.base.run_options import ALIASES
from pgzoo.base.shell import quoted
from pgzoo.planning.config import PYTHON_OBJECT, normalise
from pgzoo.studies.grid.labels import printable

_REPEATED = {plural: singular for singular, plural in ALIASES.items()} | {"vary": "vary"}


def command_of(name: str, given: Mapping[str, Any], *folders: str) -> str:
    """As a shell's line or, where flags cannot say it, as a Python call."""
    settings = {key: value for key, value in normalise(given).items() if value is not None}
    settings.pop("cores", None)
    text = json.dumps(settings, default=lambda _: PYTHON_OBJECT)
    if PYTHON_OBJECT in text or settings.keys() & {"variant", "variants"}:
        arguments = (f"{key}={value!r}" for key, value in json.loads(text).items())
        return printable(f"pgzoo.{name}({', '.join([*map(repr, folders), *arguments])})")
    words = [word for key, value in settings.items() for word in _words(key, value)]
    return printable(quoted("pgzoo", name, *folders, *words))


def _words(key: str, value: Any) -> Iterator[str]:
    if isinstance(value, bool):
        yield flag(key if value else f"no-{key}")
        return
    if isinstance(value, Mapping):
        value = [f"{name}={_text(item, key)}" for name, item in value.items()]
    items = value if key in _REPEATED and isinstance(value, list | tuple) else [value]
    for text in map(show, items):
        name = flag(_REPEATED.get(key, key))
        yield from [f"{name}={text}"] if text.startswith("-") else [name, text]


def _text(item: Any, key: str) -> str:
    if dashed(key) != "vary":
        return item if isinstance(item, str) else json.dumps(item)
    values = item if isinstance(item, list | tuple) else [item]
    return ",".join(f"[{show(v)}]" if isinstance(v, list | tuple) else show(v) for v in values)
