"""`pgzoo new-plugin` and `pgzoo check`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from pgzoo.authoring.checks.findings import Checked
from pgzoo.authoring.scaffold import write_plugin
from pgzoo.base.names import user_path
from pgzoo.base.shell import quoted
from pgzoo.cli.common import (
    env_flags,
    guarded_stdout,
    hide_flag,
    json_flag,
    plugin_flag,
    print_json,
    report_broken_plugins,
)
from pgzoo.discovery.registry import Registry
from pgzoo.display.text import console, say, table
from pgzoo.parallel import watchdog

_STYLES = {"pass": "green", "warn": "yellow", "skip": "dim", "fail": "bold red"}


@click.command("new-plugin")
@click.argument("folder", metavar="DIR")
@click.option("--kind", required=True, help="advantage, policy, updater, algorithm and so on.")
@click.option("--name", help="The name that users will give its flag.  [from DIR]")
def new_plugin_command(folder: str, kind: str, name: str | None) -> None:
    """Write an installable plugin that works, with a test and a README, for you to change."""
    written = write_plugin(user_path(folder), kind, name)
    console().print(table(f"Wrote {folder}", [""], [[path] for path in written.files]))
    place = quoted(folder if Path(folder).is_absolute() or folder[0] in ".~" else f"./{folder}")
    say(f"Next:\n  pip install -e {place}\n  pgzoo check {written.subject}\n  {written.command}")


@click.command("check")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--compile/--no-compile", default=True, help="Compile each part too (the default).")
@env_flags
@hide_flag
@plugin_flag
@json_flag
def check_command(as_json: bool, **arguments: Any) -> None:
    """Check parts or algorithms, or an environment with --env.

    With no NAME: the parts of the --plugin files, or else all parts.
    """
    reports = []
    with guarded_stdout(as_json), watchdog.guarding():
        for report in _reports(**arguments):
            reports.append(report)
            if not as_json:
                _print(report)
    if as_json:
        print_json([{**asdict(report), "passed": report.passed} for report in reports])
    if failed := [report.subject for report in reports if not report.passed]:
        say(f"Failed: {', '.join(failed)}", "red")
        raise SystemExit(1)


def _reports(
    names: Sequence[str], compile: bool, env: str | None, plugins: Sequence[str], **of_env: Any
) -> Iterator[Checked]:
    registry = Registry(plugins)
    report_broken_plugins(registry)
    entries = [entry for name in names for entry in registry.find(name)]
    if not names and env is None:
        of_files = [e for plugin in registry.plugins if plugin.is_file for e in plugin.entries]
        entries = of_files or [*registry.parts()]
    from pgzoo.authoring.checks.api import check_entry, check_env

    if env is not None:
        yield check_env(env, plugins=plugins, **of_env)
    for entry in entries:
        say(f"Checking the {entry.kind} '{entry.name}'…", "dim")
        yield check_entry(entry, registry, compile)


def _print(report: Checked) -> None:
    result = table(report.subject, ["Check", "Result", "Detail"], [])
    for finding in report.findings:
        status = Text(finding.status, _STYLES[finding.status])
        result.add_row(Text(finding.check), status, Text(finding.detail))
    console().print(result)
