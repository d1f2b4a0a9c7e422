"""`pgzoo list` and `pgzoo show`."""

import os
from collections.abc import Sequence

import click
from rich import box
from rich.table import Table
from rich.text import Text

from pgzoo.base.errors import Refused
from pgzoo.base.names import dashed, match_kind, user_path
from pgzoo.base.options import show
from pgzoo.base.run_options import RUN_OPTIONS
from pgzoo.base.specs import ALL_KINDS, KINDS
from pgzoo.cli.common import (
    guarded_stdout,
    json_flag,
    plugin_flag,
    print_json,
    report_broken_plugins,
)
from pgzoo.discovery.registry import Registry
from pgzoo.display.text import console, say, table
from pgzoo.planning.catalog import Entry, describe_entry, describe_fit, describe_plugin
from pgzoo.planning.mix import ACTION_TAGS

_MARKS = {"own": "●", "fits": "○", "no": "·"}


@click.command("list")
@click.argument("kind", default="algorithms")
@click.argument("folders", nargs=-1, metavar="[DIR…]")
@click.option("--matrix", is_flag=True, help="Show which parts combine with which algorithms.")
@plugin_flag
@json_flag
def list_command(
    kind: str, folders: Sequence[str], matrix: bool, plugins: Sequence[str], as_json: bool
) -> None:
    """List the algorithms, the parts of one KIND, the plugins, or the runs in DIR or here."""
    kinds = {**ALL_KINDS, "plugin": "plugins", "run": "runs"}
    kind = match_kind(kind, kinds)
    if kind == "run":
        from pgzoo.cli.results import list_runs

        list_runs(folders, as_json)
        return
    if folders:
        raise Refused(f"Only pgzoo list runs takes a folder, such as '{folders[0]}'.")
    registry = _registry(plugins)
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
        console().print("pgzoo show NAME gives an algorithm's parts and options.", style="dim")
    else:
        rows = [(e["name"], e["summary"], ", ".join(e["requires"]), e["plugin"]) for e in entries]
        console().print(
            table(kinds[kind].capitalize(), ["Name", "Summary", "Needs", "Plugin"], rows)
        )


@click.command("show")
@click.argument("name")
@click.option("--all", "in_full", is_flag=True, help="Explain every option, with its bounds.")
@plugin_flag
@json_flag
def show_command(name: str, in_full: bool, plugins: Sequence[str], as_json: bool) -> None:
    """Describe an algorithm, a part or a run. Where two kinds share a NAME, give KIND:NAME."""
    registry, folder = _registry(plugins), user_path(name)
    is_folder = os.path.isdir(folder)  # noqa: PTH112 (Path's may raise)
    if os.sep in name or (is_folder and not _is_known(name, registry)):
        from pgzoo.cli.results import show_run

        show_run(folder, as_json)
        return
    entry = describe_entry(registry.find_one(name), registry)
    if as_json:
        print_json(entry)
        return
    left_out = ("name", "kind", "options", "parts", *(() if in_full else ("origin", "presets")))
    rows = [(key, _joined(value)) for key, value in entry.items() if value and key not in left_out]
    rows += entry.get("parts", {}).items()
    console().print(table(f"{entry['name']} ({entry['kind']})", ["", ""], rows))
    of_every_run = {option.name for option in RUN_OPTIONS} - {"steps", "envs", "gamma", "lr"}
    options = [
        (o["flag"], show(o["default"]), *[o["allowed"]] * in_full, o["help"])
        for o in entry["options"]
        if in_full or o["name"] not in of_every_run
    ]
    if options:
        headers = ["Flag", "Default", *["Allowed"] * in_full, "Meaning"]
        console().print(table("Options", headers, options))
    if entry["kind"] == "algorithm":
        say("A run prints its own values, which may follow the task or a preset.", "dim")
    if options and not in_full:
        say("--all adds the bounds, and the options of every run.", "dim")


def _is_known(name: str, registry: Registry) -> bool:
    return dashed(name) in [each.name for kind in ALL_KINDS for each in registry.entries(kind)]


def _registry(plugins: Sequence[str]) -> Registry:
    with guarded_stdout(True):
        registry = Registry(plugins)
    report_broken_plugins(registry)
    return registry


def _algorithm_table(entries: list[Entry]) -> Table:
    def actions(entry: Entry) -> str:
        return "any" if len(entry["actions"]) == len(ACTION_TAGS) else ", ".join(entry["actions"])

    rows = [(entry["name"], actions(entry), entry["summary"]) for entry in entries]
    result = table("Algorithms", ["Name", "Actions", "What it is"], rows)
    result.box, result.pad_edge, result.padding = None, False, (0, 1, 0, 0)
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
