"""Flags and output that several commands share."""

import ctypes
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

import click

from pgzoo.discovery.registry import Registry
from pgzoo.display.text import say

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
        help="A Gymnasium wrapper, module:Name or file.py:Name, or 'Name(key=value)'. Repeatable.",
    ),
]


def _repeatable[Command: Callable[..., Any]](
    name: str, setting: str, metavar: str, text: str
) -> Callable[[Command], Command]:
    return click.option(name, setting, multiple=True, metavar=metavar, help=f"{text} Repeatable.")


train_wrapper_flag = _repeatable(
    "--train-wrapper", "train_wrappers", "NAME", "A wrapper that evaluation leaves out."
)
eval_env_flag = click.option("--eval-env", metavar="ENV", help="Where to evaluate.  [--env]")
eval_env_arg_flag = _repeatable(
    "--eval-env-arg", "eval_env_args", "KEY=VALUE", "In evaluation, adds to --env-arg."
)
track_flag = _repeatable("--track", "track", "KEY", "Sum this key of info over each episode.")
hide_flag = _repeatable("--hide", "hide", "KEY", "Leave this key of the observation out.")
_TASK_FLAGS = [
    train_wrapper_flag,
    eval_env_flag,
    eval_env_arg_flag,
    track_flag,
    hide_flag,
    _repeatable("--hide-from-policy", "hide_from_policy", "KEY", "Only critics see this key."),
    click.option("--init", metavar="RUN", help="Start from its policy, critics and scaling."),
    click.option(
        "--demos", metavar="SOURCE", help="Imitate file.py:function, a run or a Minari dataset."
    ),
]


def env_flags[Command: Callable[..., Any]](command: Command) -> Command:
    for decorate in reversed(_ENV_FLAGS):
        command = decorate(command)
    return command


def task_flags[Command: Callable[..., Any]](command: Command) -> Command:
    """For the commands that begin runs."""
    for decorate in reversed(_TASK_FLAGS):
        command = decorate(command)
    return env_flags(command)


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
