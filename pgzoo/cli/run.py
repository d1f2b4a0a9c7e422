"""`pgzoo run` and `pgzoo resume`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from pgzoo.base.options import show
from pgzoo.cli.common import (
    checkpoint_flag,
    env_flags,
    eval_env_flag,
    guarded_stdout,
    json_flag,
    plugin_flag,
    print_json,
    report_broken_plugins,
    task_flags,
    train_wrapper_flag,
)
from pgzoo.cli.option_flags import CommandWithOptions
from pgzoo.display.text import console, say, table
from pgzoo.parallel import watchdog
from pgzoo.parallel.launch import rank_count
from pgzoo.planning.mix import LR_SCHEDULE
from pgzoo.planning.request import Request
from pgzoo.run_folder.events import Event, Finished, Listener, Result, Started

if TYPE_CHECKING:
    from pgzoo.planning.plan import Plan

_HEADLINE_OPTIONS = ("steps", "envs", "seed", "gamma", "lr", "lr_schedule")


@click.command("run", cls=CommandWithOptions)
@click.option("--algo", metavar="NAME", help="From `pgzoo list`.  [the best for --env]")
@task_flags
@click.option("--preset", metavar="NAME", help="auto (tuned, where known), none or paper.  [auto]")
@click.option("--config", metavar="FILE.toml", help="Read settings from a file. Flags win.")
@plugin_flag
@click.option(
    "--logger", "loggers", multiple=True, metavar="NAME", help="Log here too. Repeatable."
)
@click.option("--out", metavar="DIR", help="The run's folder.  [a new one under runs/]")
@json_flag
def run_command(out: str | None, as_json: bool, **settings: Any) -> None:
    """Train one agent."""
    with _reporting(as_json) as listener:
        from pgzoo.training.api import train_request

        request = Request(
            {key: value for key, value in settings.items() if value not in (None, ())}
        )
        report_broken_plugins(request.registry)
        train_request(request, out, listener, progress=True)


@click.command("resume")
@click.argument("run")
@click.option("--steps", metavar="TOTAL", help="Train on to this many steps in all.")
@click.option(
    "--compile", metavar="auto|on|off", help="A change alters the random draws.  [as before]"
)
@click.option("--device", metavar="auto|cpu|cuda|mps", help="Where to go on.  [as before]")
@click.option("--max-time", metavar="TIME", help="How long to go on for.  [as before]")
@checkpoint_flag
@env_flags
@train_wrapper_flag
@eval_env_flag
@plugin_flag
@json_flag
def resume_command(as_json: bool, **arguments: Any) -> None:
    """Carry a run on from its checkpoint."""
    with _reporting(as_json) as listener:
        from pgzoo.training.api import resume

        resume(**arguments, callbacks=listener, progress=True)


@contextmanager
def _reporting(as_json: bool) -> Iterator[Listener]:
    """Print the parts at the start, and the result at the end, even of an interrupted run."""
    results: list[Result] = []
    plans: list[Plan] = []

    def listen(event: Event) -> None:
        if isinstance(event, Started):
            _print_start(event, as_json)
            plans.append(event.plan)
        elif isinstance(event, Finished):
            results.append(event.result)

    try:
        with guarded_stdout(as_json), watchdog.guarding():
            yield listen
    finally:
        for result in results[-1:]:
            from pgzoo.cli.results import print_next_steps, print_result

            (print_json if as_json else print_result)(asdict(result))
            if result.interrupted:
                say(f"Interrupted and saved. To carry on: {_resume_command(result)}", "yellow")
            elif not as_json:
                print_next_steps(result.run_dir, result.steps, plans[-1])


def _print_start(event: Started, as_json: bool) -> None:
    plan = event.plan

    def settings(names: Any) -> str:
        given = {name: plan.options[name] for name in names if plan.options[name] is not None}
        return "  ".join(f"{name.replace('_', '-')}={show(value)}" for name, value in given.items())

    if not as_json:
        rows = [
            (part.kind, part.name, settings(o.name for o in part.options))
            for key, part in plan.parts.items()
            if key != LR_SCHEDULE
        ]
        rows.append(("run", "", settings(_HEADLINE_OPTIONS)))
        console().print(table(f"{plan.algo} on {plan.env.name}", ["Kind", "Part", "Options"], rows))
    if plan.preset != "none":
        say(
            f"Using the preset {plan.preset}. --preset none gives the recipe's own defaults.", "dim"
        )
    if event.steps:
        say(f"Resuming from step {event.steps:,}.", "dim")


def _resume_command(result: Result) -> str:
    from pgzoo.run_folder.reader import SavedRun

    launcher = "torchrun [its flags as before] -m " if rank_count() > 1 else ""
    return launcher + SavedRun(result.run_dir, "resume").command()
