"""What a study was asked to vary, from keywords, flags and a TOML file."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.base.names import flag, keyword, match, user_path
from pgzoo.base.options import Option
from pgzoo.base.specs import KINDS
from pgzoo.envs.arguments import split_arguments
from pgzoo.planning.config import Settings, beside, normalise
from pgzoo.planning.request import Layer, Request

MAX_CELLS = 500

# These take a list of names in place of one. Anything else is varied through `vary`.
LISTABLE = ("algo", *map(keyword, KINDS), "preset", "env")
_NEVER_VARIED = {
    "seed": "Use --seeds N.",
    "score": "Rank them again with pgzoo report --score.",
    "plugins": "Load them all with --plugin, and list their parts.",
    "config": "Use a [[variant]] table for each.",
}
_ARGUMENTS = {"env_args", "eval_env_args"}  # a cell's own join the shared ones
_SOLVED_AT = Option("solved_at", float, 0, "The return that solves an environment.")


class Design:
    """The settings that all cells share, the axes of the grid, and its named variants.

    `own` names the settings of the command itself, such as "seeds", which no run gets.
    """

    def __init__(
        self, settings: Mapping[str, Any], own: Sequence[str] = (), file: Layer | None = None
    ) -> None:
        direct = {key: value for key, value in normalise(settings).items() if value is not None}
        self.given = dict(direct)
        config = direct.pop("config", None)
        file = file or (Layer({}) if config is None else Layer.read(Path(config)))
        stored = dict(file.settings)
        self.own = {name: direct.pop(name, stored.pop(name, None)) for name in own}
        with file.blamed():
            axes, variants = _take_axes(stored), _take_variants(stored)
        self.axes = _left_by_flags(axes, direct) | _take_axes(direct)
        folder = Path(config or "").parent
        self.variants = _take_variants(direct) or [beside(folder, v) for v in variants] or [{}]
        self.request = Request(direct, replace(file, settings=stored))
        self._check()

    def own_value(self, option: Option) -> Any:
        given = self.own[option.name]
        return option.default if given is None else option.parse(given)

    def with_variants(self, variants: list[Settings]) -> Design:
        design = copy(self)
        design.variants = variants
        return design

    def with_defaults(self, settings: Settings) -> Design:
        """Flags and the config file win over these."""
        design, shared = copy(self), self.request
        file = replace(shared.file, settings={**settings, **shared.file.settings})
        design.request = Request(shared.direct.settings, file, shared.registry)
        return design

    def points(self) -> Iterator[tuple[Settings, Settings]]:
        """Each variant, with each choice of one value from every axis."""
        for variant, values in product(self.variants, product(*self.axes.values())):
            yield variant, normalise(dict(zip(self.axes, values, strict=True)))

    def request_for(self, settings: Settings, without: Sequence[str] = ()) -> Request:
        """The shared request under these settings. Plugins are not loaded again."""
        shared, settings = self.request, dict(settings)
        for name in _ARGUMENTS & settings.keys() & shared.direct.settings.keys():
            fixed, own = map(split_arguments, (shared.direct.settings[name], settings[name]))
            settings[name] = fixed | own
        direct, stored = (
            {key: value for key, value in layer.items() if key not in without}
            for layer in (shared.direct.settings | settings, shared.file.settings)
        )
        return Request(direct, replace(shared.file, settings=stored), shared.registry)

    def _check(self) -> None:
        in_variants = {name for variant in self.variants for name in variant}
        for name in (*self.axes, *in_variants):
            if name in self.own:
                raise Refused(
                    f"{flag(name)} is one setting for the whole study. In a file, move it above "
                    "[vary] and [[variant]]."
                )
            if name in _NEVER_VARIED:
                raise Refused(f"'{name}' cannot differ between cells. {_NEVER_VARIED[name]}")
            if name in self.axes and name in in_variants:
                raise Refused(f"{flag(name)} is both varied and set by a variant. Keep one.")
        size = len(self.variants) * math.prod(map(len, self.axes.values()))
        if size > MAX_CELLS:
            raise Refused(f"This grid has {size:,} cells or more. The limit is {MAX_CELLS}.")


def as_list(value: Any) -> list[Any]:
    """Text is cut at the commas that lie outside brackets: `[8,8],[64]` has two items."""
    if isinstance(value, str):
        items = _with_whole_paths(
            re.findall(r"(?:\[[^\[\]]*\]|\((?:[^()]|\([^()]*\))*\)|[^,])+", value)
        )
        return [item.strip() for item in items if item.strip()]
    if isinstance(value, Iterable) and not isinstance(value, Mapping):
        return list(islice(value, MAX_CELLS + 1))  # enough to be refused
    return [value]


def names_in(given: Any) -> list[str]:
    """From a text or a list of them, each perhaps with commas."""
    return [str(name) for text in as_list(given or []) for name in as_list(text)]


def _with_whole_paths(pieces: list[str]) -> list[str]:
    """A comma in the path of an environment's file parts nothing."""
    items: list[str] = []
    for piece in pieces[: 10 * MAX_CELLS]:
        items.append(piece)
        for start in range(max(0, len(items) - 8), len(items) - 1) if ".py:" in piece else ():
            joined = ",".join(items[start:])
            if os.path.isfile(user_path(joined.strip().rpartition(":")[0])):  # noqa: PTH113 (Path's may raise)
                items[start:] = [joined]
                break
    return items


def parse_solved_at(given: Any, envs: Sequence[str]) -> dict[str, float]:
    """By environment, from one return for all, a mapping, or `ENV=RETURN` texts."""
    if isinstance(given, Mapping):
        given = [f"{env}={level}" for env, level in given.items()]
    levels: dict[str, float] = {}
    for item in [] if given is None else as_list(given):
        name, _, level = str(item).rpartition("=")
        named = [match(name, dict.fromkeys(envs), "environment")] if name else envs
        levels |= dict.fromkeys(named, _SOLVED_AT.parse(level))
    return levels


def _take_axes(settings: Settings) -> dict[str, list[Any]]:
    axes = {}
    for name in LISTABLE:
        if name in settings:
            values = as_list(settings.pop(name))
            if len(values) == 1:
                settings[name] = values[0]
            else:
                axes[name] = values
    for key, values in _vary_items(settings.pop("vary", {})):
        (name,) = normalise({key: None})
        if name in axes or (name in settings and name not in _ARGUMENTS):
            raise Refused(f"{flag(key)} is set twice, once by --vary. Keep one.")
        if name in _ARGUMENTS and isinstance(values, Mapping):
            choices = product(*map(as_list, values.values()))
            axes[name] = as_list(dict(zip(values, each, strict=True)) for each in choices)
        else:
            axes[name] = as_list(values)
    for name, values in axes.items():
        if not values:
            raise Refused(f"The grid is empty: {flag(name)} has no values.")
    return axes


def _left_by_flags(axes: dict[str, list[Any]], flags: Settings) -> dict[str, list[Any]]:
    """A flag replaces the axis of its name, but an environment's argument only its own key."""
    left = {name: values for name, values in axes.items() if name not in flags}
    for name in sorted(_ARGUMENTS & axes.keys() & flags.keys()):
        fixed = split_arguments(flags[name])
        choices = (
            {key: value for key, value in split_arguments(choice).items() if key not in fixed}
            for choice in axes[name]
        )
        if any(distinct := [*{repr(choice): choice for choice in choices}.values()]):
            left[name] = distinct
    return left


def _vary_items(vary: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(vary, Mapping):
        yield from vary.items()
        return
    for item in vary if isinstance(vary, list | tuple) else [vary]:
        key, equals, values = str(item).partition("=")
        if not equals or not key.strip():
            raise Refused(f"--vary takes KEY=A,B, not '{item}'.")
        yield key, values


def _take_variants(settings: Settings) -> list[Settings]:
    variants = settings.pop("variants", settings.pop("variant", None))
    if variants is None:
        return []
    if not isinstance(variants, list | tuple) or not all(isinstance(v, Mapping) for v in variants):
        raise Refused("Variants are a list of tables of settings, each under [[variant]] in TOML.")
    if not variants:
        raise Refused("The grid is empty: the list of variants has no entry.")
    return [normalise(variant) for variant in variants]
