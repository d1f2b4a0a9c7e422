"""What `tune` tries: a range or a set of values for each option, read off its declaration."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.base.names import dashed, keyword, suggest
from pgzoo.base.options import Annealed, Option, show
from pgzoo.base.run_options import RUN_OPTIONS
from pgzoo.discovery.registry import Registry
from pgzoo.planning.mix import CONSTANT
from pgzoo.planning.plan import Plan
from pgzoo.studies.grid.design import as_list

_REACH = 10  # an open-ended option is tried this many times above and below its value
_NOT_SEARCHED = {"seed": "it is luck", "steps": "trials must have equal budgets"}


@dataclass(frozen=True)
class Dimension:
    option: Option
    low: float = 0
    high: float = 0
    choices: tuple[str, ...] = ()

    @property
    def logarithmic(self) -> bool:
        return self.low > 0 and self.high >= _REACH * self.low

    def __str__(self) -> str:
        ends = f"{self.low:g} to {self.high:g}{', log scale' if self.logarithmic else ''}"
        return " or ".join(self.choices) or ends

    def draw(self, trial: Any) -> Any:
        """From an Optuna trial. Numbers keep four digits, which a person can type again."""
        name, low, high = self.option.name, self.low, self.high
        if self.choices:
            return self.option.parse(trial.suggest_categorical(name, self.choices))
        if self.option.type is int:
            return trial.suggest_int(name, int(low), int(high), log=self.logarithmic)
        value = trial.suggest_float(name, low, high, log=self.logarithmic)
        return min(max(float(f"{value:.4g}"), low), high)


def search_space(
    plan: Plan, asked: Any, fixed: Collection[str], registry: Registry
) -> list[Dimension]:
    """The options that were `asked` for, or else those that state a range, and all of any plugin's.

    Options that are `fixed` by a flag stay so.
    """
    declared = (*RUN_OPTIONS, *(o for part in plan.parts.values() for o in part.options))
    options = {option.name: option for option in declared if option.name in plan.options}
    if not asked:
        foreign = {plugin.name for plugin in plan.plugins if plugin.package != "pgzoo"}
        theirs = [o for part in plan.parts.values() if part.plugin in foreign for o in part.options]
        wanted = [
            o
            for o in options.values()
            if o.name not in fixed
            and not isinstance(plan.options[o.name], Annealed)
            and (o.search or o in theirs)
        ]
        space = [found for o in wanted if (found := _declared(o, plan.options[o.name]))]
        if not space:
            raise Refused("Every option that has a range is fixed. Name others with --search.")
        return space
    for kind in ("optimizer", "schedule"):
        names = tuple(part.name for part in registry.parts(kind))
        options[kind] = Option(kind, str, plan.parts[kind].name, "", choices=names)
    rates = (CONSTANT, *options["schedule"].choices)
    options["lr_schedule"] = replace(options["lr_schedule"], default=CONSTANT, choices=rates)
    dimensions = {}
    for key, values in _items(asked):
        name = keyword(key)
        if name not in options:
            raise Refused(f"This run has no option '{key}' to search.{suggest(key, options)}")
        if name in _NOT_SEARCHED:
            raise Refused(f"{options[name].flag} cannot be searched: {_NOT_SEARCHED[name]}.")
        if name in fixed:
            raise Refused(f"{options[name].flag} is both set and searched. Keep one.")
        dimensions[name] = _asked(options[name], values, plan.options.get(name))
    return list(dimensions.values())


def _items(asked: Any) -> list[tuple[str, Any]]:
    if isinstance(asked, dict):
        return list(asked.items())
    items: list[tuple[str, Any]] = []
    for text in map(str, asked if isinstance(asked, list | tuple) else [asked]):
        key, equals, values = text.partition("=")
        items += [(key, values)] if equals else [(name, None) for name in as_list(text)]
    if not items:
        raise Refused("--search takes NAME,NAME or NAME=LOW:HIGH or NAME=A,B.")
    return items


def _asked(option: Option, values: Any, current: Any) -> Dimension:
    current = current.ends[0] if isinstance(current, Annealed) else current
    example = f"--search {dashed(option.name)}=LOW:HIGH or --search {dashed(option.name)}=A,B"
    if values is None:
        if (dimension := _declared(option, current)) is None:
            raise Refused(f"{option.flag} declares no range. Give one with {example}.")
        return dimension
    if (
        isinstance(values, str)
        and ":" in values
        and "," not in values
        and option.type in (int, float)
    ):
        low, high = map(option.parse, values.split(":", 1))
        if low is None or high is None or low >= high:
            raise Refused(f"The range of {option.flag} must rise, and '{values}' does not.")
        return Dimension(option, low, high)
    choices = tuple(dict.fromkeys(show(option.parse(value)) for value in as_list(values)))
    if len(choices) < 2:
        raise Refused(f"{option.flag} needs two values or more to search: {example}.")
    return Dimension(option, choices=choices)


def _declared(option: Option, value: Any) -> Dimension | None:
    if option.choices or option.type is bool:
        return Dimension(option, choices=option.choices or ("false", "true"))
    if option.type not in (int, float):
        return None
    low, high = _bound(option.at_least, option.above, 1), _bound(option.at_most, option.below, -1)
    ends: Sequence[float] = option.search or (low, high)
    # Bounds that are far apart guard against slips, and say little about what is sensible.
    if not option.search and not high - low <= _REACH**2 * max(abs(value or 0), 0.01):
        if not value:
            return None
        ends = sorted((value / _REACH, value * _REACH))
    low, high = max(low, ends[0]), min(high, ends[1])
    if option.type is int:
        low, high = math.ceil(low), math.floor(high)
    return Dimension(option, low, high) if low < high else None


def _bound(closed: float | None, open_: float | None, inwards: int) -> float:
    if open_ is not None:
        return open_ + inwards * 1e-6
    return -inwards * math.inf if closed is None else closed
