"""`pgzoo run` and `pgzoo resume`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from statistics import stdev
from typing import Any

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
from pgzoo.display.text import NO_UPDATE, console, cut_mark, info_row, number, say, table
from pgzoo.parallel import watchdog
from pgzoo.parallel.launch import rank_count
from pgzoo.planning.mix import LR_SCHEDULE
from pgzoo.planning.request import Request
from pgzoo.run_folder.events import Event, Finished, Listener, Result, Started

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

    def listen(event: Event) -> None:
        if isinstance(event, Started):
            _print_start(event, as_json)
        elif isinstance(event, Finished):
            results.append(event.result)

    try:
        with guarded_stdout(as_json), watchdog.guarding():
            yield listen
    finally:
        for result in results[-1:]:
            print_json(asdict(result)) if as_json else _print_result(result)
            if result.interrupted:
                say(f"Interrupted and saved. To carry on: {_resume_command(result)}", "yellow")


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


def _print_result(result: Result) -> None:
    returns = result.eval_returns
    spread = f" ± {number(stdev(returns))}" if len(returns) > 1 else ""
    speed = result.steps / result.train_seconds if result.train_seconds else 0
    scored = f"{len(returns)} episodes{cut_mark(result.cut_episodes)}"
    rows = [
        ("Greedy return", f"{number(result.eval_return)}{spread} over {scored}"),
        *(info_row(*each) for each in result.info.items()),
        ("Training return", number(result.train_return)),
        ("Steps", f"{result.steps:,}{' (stopped early)' if result.stopped_early else ''}"),
        ("Updates", NO_UPDATE if result.no_update else f"{result.updates:,}"),
        ("Training time", f"{result.train_seconds:,.1f} s, {speed:,.0f} steps/s"),
        ("Run folder", result.run_dir),
    ]
    console().print(table("Result", ["", ""], rows if returns else rows[1:]))


def _resume_command(result: Result) -> str:
    from pgzoo.run_folder.reader import SavedRun

    launcher = "torchrun [its flags as before] -m " if rank_count() > 1 else ""
    return launcher + SavedRun(result.run_dir, "resume").command()
