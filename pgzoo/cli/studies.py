"""`pgzoo compare`, `pgzoo report`, `pgzoo plot`, `pgzoo tune` and `pgzoo gradients`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from typing import TYPE_CHECKING, Any

import click

from pgzoo.base.errors import Refused, RunFailed
from pgzoo.base.names import dashed
from pgzoo.base.shell import quoted
from pgzoo.cli.common import (
    checkpoint_flag,
    env_flags,
    guarded_stdout,
    hide_flag,
    json_flag,
    plugin_flag,
    print_json,
    report_broken_plugins,
    task_flags,
)
from pgzoo.cli.option_flags import CommandWithOptions
from pgzoo.display.text import console, say
from pgzoo.planning.request import Request
from pgzoo.studies.grid.design import LISTABLE, Design, as_list

if TYPE_CHECKING:
    from pgzoo.studies.report.findings import Findings

_preset_flag = click.option("--preset", metavar="NAME", help="auto, none or paper.  [auto]")
_config_flag = click.option("--config", metavar="FILE.toml", help="Read settings. Flags win.")
_cores_flag = click.option("--cores", metavar="N", help="Cores to fill.  [all]")
_stall_flag = click.option(
    "--stall-timeout", metavar="SECONDS", help="Fail a run that takes no step for so long.  [600]"
)
_cluster_flag = click.option(
    "--cluster", metavar="ADDRESS", help="Send the runs to this Dask scheduler.  [this machine]"
)
_cluster_wait_flag = click.option(
    "--cluster-wait", metavar="SECONDS", help="How long to wait for a scheduler or a worker.  [30]"
)
_study_flag = click.option("--out", metavar="DIR", help="The study's folder.  [one under studies/]")
_vary_flag = click.option(
    "--vary", multiple=True, metavar="KEY=A,B", help="Try each value of an option. Repeatable."
)
_solved_flag = click.option(
    "--solved-at",
    metavar="[ENV=]RETURN,…",
    help="The return that counts as solving.  [the environment's own threshold]",
)
_reference_flag = click.option(
    "--reference", metavar="LABEL", help="The cell to measure the others against.  [the leader]"
)
_metric_flag = click.option(
    "--metric", multiple=True, metavar="KEY", help="Plot this key of the metrics. Repeatable."
)


class _CommandWithLists(CommandWithOptions):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The last of a repeated flag would win, and quietly take cells out of the grid."""
        rest = super().parse_args(ctx, list(args))
        for param, count in Counter(self.make_parser(ctx).parse_args(args)[2]).items():
            if count > 1 and not param.multiple:
                name = str(param.name)
                fix = f"{param.opts[0]} A,B" if name in LISTABLE else f"--vary {dashed(name)}=A,B"
                raise Refused(f"{param.opts[0]} is given twice. To compare values, use {fix}.")
        return rest

    def request(self, settings: dict[str, Any]) -> Request:
        """The help follows the first of each list."""
        firsts = {k: as_list(v)[:1] if k in LISTABLE else v for k, v in settings.items()}
        firsts |= {"reward": as_list(firsts["reward"][0])[:1]} if "reward" in firsts else {}
        return Design(firsts).request


@click.command("compare", cls=_CommandWithLists)
@click.option("--algo", metavar="NAME,…", help="The algorithms. `pgzoo list` shows them.")
@task_flags
@_vary_flag
@click.option("--seeds", metavar="N", help="Runs of each cell, from --seed up.  [10]")
@_preset_flag
@_config_flag
@plugin_flag
@_solved_flag
@_reference_flag
@_metric_flag
@_cores_flag
@_stall_flag
@_cluster_flag
@_cluster_wait_flag
@_study_flag
@click.option("--dry-run", is_flag=True, help="Show the cells and how they differ. Train nothing.")
@json_flag
def compare_command(as_json: bool, **settings: Any) -> None:
    """Train a grid of algorithms and parts, and compare them.

    --algo, --env and the part flags take lists with commas between. The same command again
    continues the study.

    \b
    pgzoo compare --algo a2c,a3c --advantage n-step,gae --seeds 10
    """
    with _working():
        from pgzoo.studies.compare import compare

        result = compare(**_given(settings), progress=True)
    _print(result, as_json)
    if not settings["dry_run"]:
        _conclude(result)


@click.command("report")
@click.argument("folders", nargs=-1, required=True, metavar="DIR…")
@click.option("--score", metavar="KEY", help="A key of info to rank by, or -KEY.  [the runs' own]")
@_solved_flag
@_reference_flag
@_metric_flag
@click.option("--out", metavar="DIR", help="Where to write.  [report/, in the study if it is one]")
@json_flag
def report_command(folders: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Make tables and plots from finished runs and studies."""
    from pgzoo.studies.report.api import report

    findings = report(*folders, **arguments)
    _print(findings, as_json)
    say(f"Report: {findings.page}")


@click.command("plot")
@click.argument("folders", nargs=-1, required=True, metavar="RUN…")
@_metric_flag
@click.option("--out", metavar="FILE", help="A .png, .svg or .pdf.  [plot.png, in the first RUN]")
def plot_command(folders: tuple[str, ...], **arguments: Any) -> None:
    """Draw the learning curves of runs and studies."""
    from pgzoo.studies.report.plot import plot

    result = plot(*folders, **arguments)
    console().print(result)
    say(f"Plot: {result.path}")


@click.command("tune", cls=_CommandWithLists)
@click.option("--algo", metavar="NAME", help="The algorithm. `pgzoo list` shows them.")
@task_flags
@click.option("--trials", metavar="N", help="Settings to try, in all.  [30]")
@click.option(
    "--search",
    multiple=True,
    metavar="WHAT",
    help="NAME,NAME or NAME=LOW:HIGH or NAME=A,B. Repeatable.  [the options that declare a range]",
)
@click.option("--seeds", metavar="N", help="Fresh seeds that score the winner.  [10]")
@_preset_flag
@_config_flag
@plugin_flag
@_cores_flag
@_stall_flag
@_cluster_flag
@_cluster_wait_flag
@_study_flag
@json_flag
def tune_command(as_json: bool, **settings: Any) -> None:
    """Search for good options, and write them as a config.

    An option that is set by a flag stays fixed. The same command again continues the search.
    """
    with _working():
        from pgzoo.studies.tune.api import tune

        tuned = tune(**_given(settings), progress=True)
    _print(tuned, as_json)
    _conclude(tuned.findings)
    shown = tuned.findings.rankings[0].winner
    verdict = f"The {tuned.leader} settings {'win' if shown else 'lead, but that may be luck'}"
    say(f"{verdict}. To train with them: pgzoo run --config {quoted(tuned.config)}")


@click.command("gradients", cls=_CommandWithLists)
@click.argument("run", required=False)
@click.option("--algo", metavar="NAME", help="Whose fresh policy, if there is no RUN.  [reinforce]")
@env_flags
@hide_flag
@_vary_flag
@click.option("--batches", metavar="N", help="Batches for each estimator, 40 or more.  [200]")
@click.option("--reference-batches", metavar="N", help="Batches for the reference.  [1000]")
@click.option("--fit-updates", metavar="N", help="Updates that fit each baseline first.  [300]")
@checkpoint_flag
@_preset_flag
@_config_flag
@plugin_flag
@click.option("--out", metavar="DIR", help="Where to write the plot.  [a folder under studies/]")
@json_flag
def gradients_command(as_json: bool, **settings: Any) -> None:
    """Measure the variance and the bias of gradient estimators.

    The policy is RUN's, or a fresh one. --advantage and --baseline take lists with commas between,
    and default to all that are installed. A batch has 8 episodes, or --episodes N.
    """
    with guarded_stdout(True):
        from pgzoo.studies.gradients.api import gradients

        result = gradients(**_given(settings), progress=True)
    _print(result, as_json)
    say(f"Plot: {result.folder / 'gradients.png'}")


def _given(settings: dict[str, Any]) -> dict[str, Any]:
    report_broken_plugins(click.get_current_context().meta["request"].registry)
    # Each --reward lists the choices for one place in the stack.
    stacks = ["+".join(each) for each in product(*map(as_list, settings["reward"])) if each]
    settings = settings | {"reward": stacks or None}
    return {key: value for key, value in settings.items() if value not in (None, ())}


@contextmanager
def _working() -> Iterator[None]:
    try:
        with guarded_stdout(True):
            yield
    except KeyboardInterrupt:
        say("Interrupted. Every finished run is kept, and the same command carries on.", "yellow")
        raise


def _print(result: Any, as_json: bool) -> None:
    if as_json:
        print_json(result.as_dict())
    else:
        console().print(result)


def _conclude(findings: Findings) -> None:
    say(f"Report: {findings.page}")
    if not any(row.scores for row in findings.rows):
        raise RunFailed("Every run failed.")
