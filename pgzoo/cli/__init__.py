"""The `pgzoo` command. Its modules import torch and gymnasium only when a command needs them."""

import atexit
import faulthandler
import gc
import io
import os
import signal
import sys
from typing import Any

import click

from pgzoo.base.errors import PgzooError, Refused
from pgzoo.base.names import dashed
from pgzoo.cli.authoring import check_command, new_plugin_command
from pgzoo.cli.catalog import list_command, show_command
from pgzoo.cli.run import resume_command, run_command
from pgzoo.cli.saved import eval_command, export_command
from pgzoo.cli.studies import (
    compare_command,
    gradients_command,
    plot_command,
    report_command,
    tune_command,
)
from pgzoo.discovery.registry import DISABLE_VARIABLE
from pgzoo.display.text import say
from pgzoo.parallel import signals
from pgzoo.parallel.launch import rank_count

_OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP. A `SystemExit` would be blamed on the user's code that it lands in."""


def _terminate(number: int, frame: object) -> None:
    raise KeyboardInterrupt if number == signal.SIGINT else _Terminated(number)


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PgzooError as error:
            if os.environ.get("PGZOO_TRACEBACK"):
                raise
            say(f"Error: {error}", "red")
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            say(f"Error: {error}", "red")
            ctx.exit(1)
        except KeyboardInterrupt as interrupt:
            ctx.exit(
                128 + (interrupt.args[0] if isinstance(interrupt, _Terminated) else signal.SIGINT)
            )


@click.group(
    cls=_Group,
    commands=[
        run_command,
        resume_command,
        eval_command,
        export_command,
        compare_command,
        report_command,
        plot_command,
        tune_command,
        gradients_command,
        list_command,
        show_command,
    ],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "token_normalize_func": dashed,
        "max_content_width": 100,
    },
)
@click.version_option(package_name="pgzoo")
@click.option(
    "--disable-plugin",
    "disabled",
    multiple=True,
    metavar="NAME",
    help=f"Leave an installed plugin out, as ${DISABLE_VARIABLE} does. Repeatable.",
)
@click.pass_context
def cli(ctx: click.Context, disabled: tuple[str, ...]) -> None:
    """Train policy-gradient agents from parts that you can mix.

    \b
    pgzoo run --algo a3c --advantage gae
    """
    if rank_count() > 1 and ctx.invoked_subcommand not in ("run", "resume"):
        raise Refused("torchrun spreads one run. Start this command without it.")
    if disabled:
        before = os.environ.get(DISABLE_VARIABLE, "")
        os.environ[DISABLE_VARIABLE] = ",".join((before, *disabled))
        ctx.call_on_close(lambda: os.environ.update({DISABLE_VARIABLE: before}))


cli.add_command(new_plugin_command)
cli.add_command(check_command)


def main() -> None:
    signals.handle(_terminate)
    faulthandler.enable()  # a simulator that crashes then shows where
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows has a code page, which lacks the mathematics and most names.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if "" not in sys.path:
        sys.path.append("")  # as under `python -m pgzoo`, so that `--env module:Id` finds it here
    # Collections would spend most of a second on the libraries' objects, which stay for good.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    atexit.register(gc.collect)  # the later one runs first
    cli(prog_name="pgzoo")
