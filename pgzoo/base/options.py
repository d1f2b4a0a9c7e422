"""An option, declared once. Its flag, TOML key, Python keyword and help all come from here."""

import math
import operator
import re
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.base.names import dashed, flag, keyword, match

MAX_TUPLE_LENGTH = 64

_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}
_EXPECTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: f"up to {MAX_TUPLE_LENGTH} whole numbers with commas between, each",
}
_BOUNDS = {
    "at_least": operator.ge,
    "above": operator.gt,
    "at_most": operator.le,
    "below": operator.lt,
}


class Annealed(str):
    """`START:END`. It is text, so that it is stored as it was typed."""

    @property
    def ends(self) -> tuple[float, float]:
        start, end = map(float, self.split(":"))
        return start, end


@dataclass(frozen=True)
class Option:
    """A setting of a part or of the run.

    `type` is `int`, `float`, `bool`, `str`, or `tuple` for whole numbers such as layer widths.
    An option whose default is None also takes `none`. `search` is the range that `pgzoo tune`
    tries. A `schedulable` float also takes `START:END`, and its part then gets a tensor of one
    number, which changes in place as the run goes on.
    """

    name: str
    type: type
    default: Any
    help: str
    _: KW_ONLY
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    search: tuple[float, float] | None = None
    schedulable: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", keyword(self.name))
        if not self.name.isidentifier():
            raise ValueError(f"'{self.name}' cannot name an option: use letters, digits and '_'")
        if self.type not in _EXPECTED:
            raise TypeError(f"the type of {self.flag} must be int, float, bool, str or tuple")
        if self.schedulable and self.type is not float:
            raise TypeError(f"{self.flag} can be schedulable only if its type is float")
        try:
            object.__setattr__(self, "default", self.parse(self.default))
        except Refused as error:
            raise ValueError(f"a wrong default: {error}") from None

    @property
    def flag(self) -> str:
        return flag(self.name)

    @property
    def allowed(self) -> str:
        """The choices or the bounds, in words."""
        limits = [
            f"{name.replace('_', ' ')} {_short(bound)}" for name, bound in self._bounds().items()
        ]
        return ", ".join(self.choices) or " and ".join(limits)

    def parse(self, value: object) -> Any:
        """The value that a flag's text, a TOML value or a Python argument stands for."""
        if self.default is None and (value is None or dashed(str(value)) == "none"):
            return None
        if self.choices:
            return match(value, self.choices, self.flag)
        if self.type in (int, float) and str(value).count(":") == 1:
            return self._annealed(str(value))
        try:
            return self._convert(value)
        except ValueError, KeyError, ArithmeticError:
            expected = f"{_EXPECTED[self.type]} {self.allowed}".strip().removesuffix(", each")
            listed = self.type is not tuple and "," in str(value)
            hint = " Only --vary, in pgzoo compare, takes a list." if listed else ""
            raise Refused(f"{self.flag} must be {expected}, not '{show(value)}'.{hint}") from None

    def _annealed(self, text: str) -> Annealed:
        if not self.schedulable:
            rates = " Rates follow --lr-schedule." if self.name.split("_")[-1] == "lr" else ""
            raise Refused(
                f"{self.flag} cannot be scheduled, so it takes one number, not '{text}'.{rates}"
            )
        try:
            return Annealed(":".join(str(self._number(end)) for end in text.split(":")))
        except ValueError:
            expected = f"a number {self.allowed}".strip()
            raise Refused(f"Each end of {self.flag} {text} must be {expected}.") from None

    def _bounds(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _BOUNDS if getattr(self, name) is not None}

    def _convert(self, value: object) -> Any:
        if self.type is bool:
            return _TRUTH[dashed(str(value))]
        if self.type is str:
            return str(value)
        if self.type is tuple:
            items = re.findall(r"[^\s,\[\]()]+", show(value))
            if len(items) > MAX_TUPLE_LENGTH:
                raise ValueError
            return tuple(self._number(item) for item in items)
        return self._number(str(value))

    def _number(self, text: str) -> float:
        number = float(text)
        bounds = self._bounds().items()
        if not math.isfinite(number) or not all(_BOUNDS[n](number, bound) for n, bound in bounds):
            raise ValueError
        if self.type is float:
            return number
        if not number.is_integer():
            raise ValueError
        return int(Decimal(text))  # a float would round a large seed


def _short(bound: float) -> str:
    return "2^63" if bound == 2**63 else f"{bound:,}"


def seconds_in(text: str, flag: str) -> float:
    """`90`, `90s`, `10m`, `1.5 hours` or `1h30m`."""
    piece = (
        r"(\d+\.?\d*|\.\d+) *(?:(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?|$) *"
    )
    pieces = re.findall(piece, text := text.strip().lower())
    total = sum(float(number) * (3600 if h else 60 if m else 1) for number, _, m, h in pieces)
    has_units = len(pieces) == 1 or all(any(units) for _, *units in pieces)
    if re.sub(piece, "", text) or not (total and has_units):
        raise Refused(f"{flag} must be a length of time such as 90s, 10m or 1h30m, not '{text}'.")
    return total


def show(value: object) -> str:
    """A value as a user would type it after its flag."""
    if isinstance(value, tuple | list):
        return ",".join(map(str, value))
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
