"""`pgzoo list` and `pgzoo show`."""

from collections.abc import Sequence

import click
from rich import box
from rich.table import Table
from rich.text import Text

from pgzoo.base.names import match_kind
from pgzoo.base.options import show
from pgzoo.base.specs import ALL_KINDS, KINDS
from pgzoo.cli.common import (
    guarded_stdout,
    json_flag,
    plugin_flag,
    print_json,
    report_broken_plugins,
)
from pgzoo.discovery.registry import Registry
from pgzoo.display.text import console, table
from pgzoo.planning.catalog import Entry, describe_entry, describe_fit, describe_plugin
from pgzoo.planning.mix import ACTION_TAGS

_MARKS = {"own": "●", "fits": "○", "no": "·"}


@click.command("list")
@click.argument("kind", default="algorithms")
@click.option("--matrix", is_flag=True, help="Show which parts combine with which algorithms.")
@plugin_flag
@json_flag
def list_command(kind: str, matrix: bool, plugins: Sequence[str], as_json: bool) -> None:
    """List the algorithms, the parts of one KIND, or the plugins."""
    registry = _registry(plugins)
    kinds = {**ALL_KINDS, "plugin": "plugins"}
    kind = match_kind(kind, kinds)
    if matrix:
        wanted = [kind] if kind in KINDS else KINDS
        entries = [describe_fit(part, registry) for each in wanted for part in registry.parts(each)]
    elif kind == "plugin":
        entries = [describe_plugin(plugin) for plugin in registry.plugins]
    else:
        entries = [describe_entry(entry, registry) for entry in registry.entries(kind)]
    if as_json:
        print_json(entries)
    elif matrix:
        console().print(_matrix_table(entries, registry))
    elif kind == "plugin":
        console().print(_plugin_table(entries))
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
    entry = describe_entry(registry.find_one(name), registry)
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


def _algorithm_table(entries: list[Entry]) -> Table:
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

    def actions(entry: Entry) -> str:
        return "any" if len(entry["actions"]) == len(ACTION_TAGS) else ", ".join(entry["actions"])

    rows = [
        (
            f"{entry['name']}\n  {actions(entry)}",
            *("\n".join(cell(entry, kind) for kind in column) for column in columns),
        )
        for entry in entries
    ]
    headers = ["Algorithm\n  actions", *("\n".join(column) for column in columns)]
    result = table("Algorithms", headers, rows)
    result.show_lines, result.padding, result.box = True, (0, 0), box.HORIZONTALS
    return result


def _plugin_table(entries: list[Entry]) -> Table:
    rows = [
        (
            e["name"],
            f"{e['package']} {e['version']}".strip(),
            e["origin"],
            ", ".join(e["parts"]) or e["summary"],
        )
        for e in entries
    ]
    return table("Plugins", ["Name", "Package", "Origin", "Parts, or why there are none"], rows)


def _matrix_table(entries: list[Entry], registry: Registry) -> Table:
    """Algorithms go by number, because their names would not fit side by side."""
    names = {str(number): recipe.name for number, recipe in enumerate(registry.recipes(), 1)}
    rows = [
        (f"{e['kind']}:{e['name']}", *(_MARKS[e["algorithms"][name]] for name in names.values()))
        for e in entries
    ]
    result = table("Parts and algorithms", ["Part", *(f"{number:2}" for number in names)], rows)
    legend = ", ".join(f"{number}\N{NO-BREAK SPACE}{name}" for number, name in names.items())
    marks = "● its own part   ○ one flag away   · needs more, or has no use"
    result.caption = Text(f"{legend}\n{marks}")
    result.padding, result.box, result.caption_justify = (0, 0), box.HORIZONTALS, "left"
    return result


def _joined(value: object) -> str:
    return ", ".join(value) if isinstance(value, list) else str(value)
