"""Writes reference.md from the hooks, the registry and the public API: `make docs`."""

import inspect
import re
from pathlib import Path

import pgzoo
from pgzoo.base.options import show
from pgzoo.base.run_options import RUN_OPTIONS
from pgzoo.base.specs import ALL_KINDS
from pgzoo.discovery.hookspecs import Hooks
from pgzoo.discovery.registry import Registry
from pgzoo.planning.catalog import describe_entry, describe_options


def table(headers, rows):
    lines = [headers, ["---"] * len(headers), *rows]
    return "\n".join(
        f"| {' | '.join(cell.replace('|', '&#124;') for cell in line)} |" for line in lines
    )


def option_table(options):
    rows = [[f"`{o['flag']}`", show(o["default"]), o["allowed"], o["help"]] for o in options]
    return table(["Flag", "Default", "Allowed", "Meaning"], rows)


def part_sections(registry):
    for kind, plural in ALL_KINDS.items():
        parts = [part for part in registry.parts(kind) if part.plugin == "builtin"]
        if parts:
            yield f"## {plural.capitalize()}"
        for entry in (describe_entry(part, registry) for part in parts):
            facts = [
                f"{key.capitalize()} {', '.join(entry[key])}."
                for key in ("provides", "requires", "uses")
                if entry[key]
            ]
            yield f"### {entry['name']}"
            yield " ".join([f"{entry['summary']}.", *facts])
            if entry["options"]:
                yield option_table(entry["options"])


def described(name, item):
    """Its parameters without their types, which editors show, and its own docstring."""
    parameters = ""
    if inspect.isfunction(item):
        kept = [
            p.replace(annotation=p.empty)
            for p in inspect.signature(item).parameters.values()
            if p.name != "self"
        ]
        parameters = re.sub(r"<function (\w+) at \w+>", r"\1", str(inspect.Signature(kept)))
    text = inspect.cleandoc(item.__doc__ or "")
    text = "" if text.startswith(f"{name}(") else re.sub(r"\s+", " ", text)
    return f"`{name}{parameters}`{': ' if text else ''}{text}"


def api_lines():
    for name in pgzoo.__all__:
        item = getattr(pgzoo, name)
        if inspect.isfunction(item) or inspect.isclass(item):
            yield f"- {described(name, item)}"
        if inspect.isclass(item):
            for key, member in vars(item).items():
                if (
                    inspect.isfunction(member)
                    and member.__doc__
                    and (key == "__call__" or key[0] != "_")
                ):
                    yield f"  - {described(key, member)}"


def reference():
    hooks = [
        [f"`{name}`", hook.__doc__]
        for name, hook in vars(Hooks).items()
        if name.startswith("pgzoo_")
    ]
    tags = [[f"`tags.{name}`", text] for name, text in vars(pgzoo.tags).items() if name.isupper()]
    sections = [
        "# Reference",
        "Generated from the code by `make docs`. `pgzoo show NAME` gives a recipe's defaults.",
        "## Options of every run",
        option_table(describe_options(RUN_OPTIONS)),
        *part_sections(Registry()),
        "## Hooks",
        table(["Hook", "Returns"], hooks),
        "## Tags",
        table(["Constant", "Text"], tags),
        "## Python API",
        "\n".join(api_lines()),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
