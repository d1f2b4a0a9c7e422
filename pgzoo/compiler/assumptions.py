"""The Python values that a step read while it was recorded, which its record takes for granted.

A callback, a feed or an environment may change one later. The record is then out of date.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from operator import call
from types import CodeType, MethodType

from torch import Tensor, nn

from pgzoo.compiler.python_state import LENGTH, Place, is_leaf, is_library, places, readable

Ran = dict[CodeType, str | None]
"""The code that a step ran, each with the name of its module."""

_LOOKS_UP_BY_TEXT = {"getattr", "hasattr", "vars", "__dict__", "attrgetter"}
_IMMUTABLE = (tuple, MethodType, staticmethod, classmethod, property)
_MODULE_TABLES = {name for name in vars(nn.Module()) if name.startswith("_")}
# The core sets it, and keeps a record for each of its values.
_PHASE = "updater.phase"


class Assumptions:
    """What hangs from `root` under a name that the code which ran makes use of. It pickles."""

    def __init__(self, root: object, ran: Ran) -> None:
        own = [code for code, module in ran.items() if not is_library(module)]
        self._names: Collection[str] | None = None
        if all(_LOOKS_UP_BY_TEXT.isdisjoint(code.co_names) for code in own):
            self._names = {name for code in ran for name in _names_in(code)}
        self._values = dict(_plain_values(self.places(root)))

    def places(self, root: object) -> list[Place]:
        return [place for place in places(root, self._names) if not place.path.endswith(_PHASE)]

    def broken_in(self, live: list[Place]) -> str | None:
        """Where the `places` of a root that is built like the recorded one hold another value."""
        found = _plain_values(live)
        return next((readable(p) for p, text in found if self._values.get(p, text) != text), None)


class Watch:
    """Notices when one of these places no longer holds what it held."""

    def __init__(self, watched: Iterable[Place]) -> None:
        self.places = [place for place in watched if not isinstance(place.holder, _IMMUTABLE)]
        self._getters = [place.get for place in self.places]
        self._values = [place.value for place in self.places]

    def change(self) -> str | None:
        with suppress(Exception):  # `==` raises on a replaced tensor, and so does a shortened list
            if list(map(call, self._getters)) == self._values:
                return None
        return next((readable(place.path) for place in self.places if _has_changed(place)), None)


def may_change_at_any_step(place: Place) -> bool:
    """Only a callback changes what pgzoo's own parts read, or how a module is put together."""
    *_, parent, name = f".{place.path}".split(".")
    return not (
        place.owner.partition(".")[0] in ("", "pgzoo_plugins")
        or callable(place.value)
        or name in (*_MODULE_TABLES, "class")
        or (parent in _MODULE_TABLES and (parent != "_buffers" or name == LENGTH))
    )


def _names_in(code: CodeType) -> list[str]:
    texts = [constant for constant in code.co_consts if isinstance(constant, str)]
    return [code.co_name, *code.co_names, *code.co_freevars, *texts]


def _plain_values(found: list[Place]) -> Iterator[tuple[str, str]]:
    for path, _, _, value, _ in found:
        if is_leaf(value) and not isinstance(value, Tensor):
            yield path, repr(value)


def _has_changed(place: Place) -> bool:
    with suppress(Exception):
        return [place.get()] != [place.value]
    return True
