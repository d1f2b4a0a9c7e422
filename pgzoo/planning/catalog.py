"""Algorithms, parts and plugins as plain data, for tables, JSON and the generated reference."""

from collections.abc import Iterable
from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.base.options import Option
from pgzoo.base.specs import PartSpec, Recipe
from pgzoo.discovery.registry import Plugin, Registry
from pgzoo.planning.config import normalise
from pgzoo.planning.mix import ACTION_TAGS, Mix, spaces_for
from pgzoo.planning.presets import presets

Entry = dict[str, Any]


def describe_entry(entry: PartSpec | Recipe, registry: Registry) -> Entry:
    origin = next(plugin.origin for plugin in registry.plugins if plugin.name == entry.plugin)
    facts = {key: getattr(entry, key) for key in ("name", "kind", "summary", "reference", "plugin")}
    if isinstance(entry, Recipe):
        return {**facts, "origin": origin, **_describe_recipe(entry, registry)}
    tags = {key: list(getattr(entry, key)) for key in ("provides", "requires", "uses")}
    return {**facts, "origin": origin, **tags, "options": describe_options(entry.options)}


def _describe_recipe(recipe: Recipe, registry: Registry) -> Entry:
    try:
        spaces = Mix(registry, recipe, {}, ()).action_spaces()
    except Refused as error:
        return {"error": str(error), "actions": [], "parts": {}, "options": []}
    mixes = [Mix(registry, recipe, {}, ACTION_TAGS[space]) for space in spaces]
    names: dict[str, dict[str, None]] = {}
    for mix in mixes:
        for part in mix.parts().values():
            names.setdefault(part.kind, {})[part.name] = None
    options = {name: option for mix in mixes for name, option in mix.options().items()}
    defaults = normalise(recipe.options)
    return {
        "actions": spaces,
        "parts": {kind: " or ".join(each) for kind, each in names.items()},
        "presets": [str(preset) for preset in presets(registry, recipe.name)],
        "options": describe_options(options.values(), defaults),
    }


def describe_options(options: Iterable[Option], defaults: Entry | None = None) -> list[Entry]:
    return [
        {
            "name": option.name,
            "flag": option.flag,
            "type": option.type.__name__,
            "default": (defaults or {}).get(option.name, option.default),
            "allowed": option.allowed + ", or START:END" * option.schedulable,
            "help": option.help,
        }
        for option in options
    ]


def describe_plugin(plugin: Plugin) -> Entry:
    parts = [f"{entry.kind}:{entry.name}" for entry in plugin.entries]
    status = "disabled" if plugin.disabled else plugin.error or "loaded"
    facts = {key: getattr(plugin, key) for key in ("package", "version", "origin", "error")}
    return {
        "name": plugin.name,
        "kind": "plugin",
        "summary": status,
        "plugin": plugin.name,
        **facts,
        "parts": parts,
    }


def describe_fit(part: PartSpec, registry: Registry) -> Entry:
    """For each recipe: whether the part is its "own", "fits" in place of its own, or does not."""
    fits = {}
    for recipe in registry.recipes():
        mixes = [Mix(registry, recipe, {}, space_tags) for space_tags in spaces_for(part)]
        own = any(mix.works() and mix.parts().get(part.kind) == part for mix in mixes)
        fitting = any(mix.with_part(part).works() for mix in mixes)
        fits[recipe.name] = "own" if own else "fits" if fitting else "no"
    facts = {key: getattr(part, key) for key in ("name", "kind", "summary", "plugin")}
    return {**facts, "algorithms": fits}
