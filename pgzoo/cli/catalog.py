"""`pgzoo list` and `pgzoo show`."""

from collections.abc import Iterable, Sequence
from typing import Any

import click

from pgzoo.cli.common import (
    guarded_stdout,
    json_flag,
    plugin_flag,
    print_json,
    report_broken_plugins,
)
from pgzoo.errors import Refused
from pgzoo.names import dashed, match, suggest
from pgzoo.options import Option, show
from pgzoo.planning.config import normalise
from pgzoo.planning.mix import ACTION_TAGS, Mix
from pgzoo.planning.presets import presets
from pgzoo.registry import Registry
from pgzoo.specs import ALL_KINDS, PartSpec, Recipe
from pgzoo.ui.text import console, table

Entry = dict[str, Any]


@click.command("list")
@click.argument("kind", default="algorithms")
@plugin_flag
@json_flag
def list_command(kind: str, plugins: Sequence[str], as_json: bool) -> None:
    """List the algorithms, the parts of one KIND, or the plugins."""
    registry = _registry(plugins)
    kinds = {**ALL_KINDS, "plugin": "plugins"}
    singular = {plural: kind for kind, plural in kinds.items()}
    kind = singular[match(kinds.get(dashed(kind), kind), singular, "kind")]
    if kind == "plugin":
        _list_plugins(registry, as_json)
        return
    entries = [_describe(entry, registry) for entry in registry.entries(kind)]
    if as_json:
        print_json(entries)
    elif kind == "algorithm":
        console().print(_algorithm_table(entries))
    else:
        rows = [(e["name"], e["summary"], ", ".join(e["requires"]), e["plugin"]) for e in entries]
        console().print(
            table(kinds[kind].capitalize(), ["Name", "Summary", "Needs", "Plugin"], rows)
        )


@click.command("show")
@click.argument("name")
@plugin_flag
@json_flag
def show_command(name: str, plugins: Sequence[str], as_json: bool) -> None:
    """Describe an algorithm or a part. Where two kinds share a NAME, give KIND:NAME."""
    registry = _registry(plugins)
    found = [e for e in registry.entries() if dashed(name) in (e.name, f"{e.kind}:{e.name}")]
    if not found:
        hint = suggest(name, (entry.name for entry in registry.entries()))
        raise Refused(f"No algorithm or part is named '{name}'.{hint or ' See pgzoo list.'}")
    if len(found) > 1:
        choices = " or ".join(f"{entry.kind}:{entry.name}" for entry in found)
        raise Refused(f"Several kinds have a part named '{name}'. Ask for {choices}.")
    entry = _describe(found[0], registry)
    if as_json:
        print_json(entry)
        return
    facts = {key: value for key, value in entry.items() if key not in ("name", "kind", "options")}
    facts = {**facts, **facts.pop("parts", {})}
    rows = [(key, _joined(value)) for key, value in facts.items() if value and key != "parts"]
    console().print(table(f"{entry['name']} ({entry['kind']})", ["", ""], rows))
    if entry["options"]:
        options = [
            (o["flag"], show(o["default"]), o["allowed"], o["help"]) for o in entry["options"]
        ]
        console().print(table("Options", ["Flag", "Default", "Allowed", "Meaning"], options))


def _registry(plugins: Sequence[str]) -> Registry:
    with guarded_stdout(True):
        registry = Registry(plugins)
    report_broken_plugins(registry)
    return registry


def _describe(entry: PartSpec | Recipe, registry: Registry) -> Entry:
    origin = next(plugin.origin for plugin in registry.plugins if plugin.name == entry.plugin)
    facts = {key: getattr(entry, key) for key in ("name", "kind", "summary", "reference", "plugin")}
    if isinstance(entry, Recipe):
        return {**facts, "origin": origin, **_describe_recipe(entry, registry)}
    tags = {key: list(getattr(entry, key)) for key in ("provides", "requires", "uses")}
    return {**facts, "origin": origin, **tags, "options": _describe_options(entry.options)}


def _describe_recipe(recipe: Recipe, registry: Registry) -> Entry:
    try:
        spaces = Mix(registry, recipe, {}, ()).action_spaces()
    except Refused as error:
        return {"error": str(error), "actions": [], "parts": {}, "options": []}
    mixes = [Mix(registry, recipe, {}, ACTION_TAGS[space]) for space in spaces]
    names: dict[str, dict[str, None]] = {}
    for mix in mixes:
        for kind, part in mix.parts().items():
            names.setdefault(kind, {})[part.name] = None
    options = {name: option for mix in mixes for name, option in mix.options().items()}
    defaults = normalise(recipe.options)
    return {
        "actions": spaces,
        "parts": {kind: " or ".join(each) for kind, each in names.items()},
        "presets": [str(preset) for preset in presets(registry, recipe.name)],
        "options": _describe_options(options.values(), defaults),
    }


def _describe_options(options: Iterable[Option], defaults: Entry | None = None) -> list[Entry]:
    return [
        {
            "name": option.name,
            "flag": option.flag,
            "type": option.type.__name__,
            "default": (defaults or {}).get(option.name, option.default),
            "allowed": option.allowed,
            "help": option.help,
        }
        for option in options
    ]


def _algorithm_table(entries: list[Entry]) -> Any:
    """Two parts to a column, so that the table fits in 80 characters."""
    columns = [
        ("feed", "runner"),
        ("advantage", "baseline"),
        ("updater", "target-sync"),
        ("policy", "explorer"),
    ]

    def cell(entry: Entry, kind: str) -> str:
        name: str = entry["parts"].get(kind, "-")
        return "by space" if " or " in name else name

    rows = [
        (
            f"{entry['name']}\n  {', '.join(entry['actions'])}",
            *("\n".join(cell(entry, kind) for kind in column) for column in columns),
        )
        for entry in entries
    ]
    headers = ["Algorithm\n  actions", *("\n".join(column) for column in columns)]
    result = table("Algorithms", headers, rows)
    result.show_lines, result.padding = True, (0, 0, 0, 1)
    return result


def _list_plugins(registry: Registry, as_json: bool) -> None:
    entries = [
        {
            "name": plugin.name,
            "kind": "plugin",
            "summary": plugin.error or f"{len(plugin.entries)} parts and recipes",
            "plugin": plugin.name,
            "package": plugin.package,
            "version": plugin.version,
            "origin": plugin.origin,
            "parts": [f"{entry.kind}:{entry.name}" for entry in plugin.entries],
            "error": plugin.error,
        }
        for plugin in registry.plugins
    ]
    if as_json:
        print_json(entries)
        return
    keys = ["name", "package", "version", "origin", "summary"]
    rows = [[entry[key] for key in keys] for entry in entries]
    console().print(table("Plugins", [key.capitalize() for key in keys], rows))


def _joined(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)
