"""Flags and output that several commands share."""

import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, TypeVar

import click

from pgzoo.discovery.registry import Registry
from pgzoo.display.text import say

Command = TypeVar("Command", bound=Callable[..., Any])

json_flag = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
plugin_flag = click.option(
    "--plugin", "plugins", multiple=True, metavar="FILE.py", help="Load a plugin file. Repeatable."
)
checkpoint_flag = click.option(
    "--checkpoint", default="latest", metavar="NAME", help="latest (the default), previous or best."
)
_ENV_FLAGS = [
    click.option("--env", metavar="ENV", help="A Gymnasium id, module:Id or file.py:Class."),
    click.option(
        "--env-arg",
        "env_args",
        multiple=True,
        metavar="KEY=VALUE",
        help="An argument of the environment, as JSON or plain text. Repeatable.",
    ),
    click.option(
        "--wrapper",
        "wrappers",
        multiple=True,
        metavar="NAME",
        help="A Gymnasium wrapper, module:Name or file.py:Name. Repeatable.",
    ),
]


def env_flags(command: Command) -> Command:
    for decorate in reversed(_ENV_FLAGS):
        command = decorate(command)
    return command


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2, default=str))


def report_broken_plugins(registry: Registry) -> None:
    for plugin in registry.plugins:
        if plugin.error:
            say(f"Left out: {plugin.error}", "yellow")


@contextmanager
def guarded_stdout(guard: bool) -> Iterator[None]:
    """Send what environments and plugins print, from Python or from C, to standard error."""
    if not guard:
        yield
        return
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)  # what C code has printed may still be in its buffer
        os.dup2(original, 1)
        os.close(original)
