"""A run as the terminal shows it: when it ends, in `show RUN`, and in `list runs`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import stdev
from typing import Any

from rich.text import Text

from pgzoo.base.errors import Refused, blame
from pgzoo.base.names import dashed, keyword, user_path
from pgzoo.base.options import show
from pgzoo.base.shell import quoted
from pgzoo.base.specs import KINDS
from pgzoo.cli.common import print_json
from pgzoo.display.chart import chart
from pgzoo.display.text import NO_UPDATE, console, cut_mark, info_row, number, say, table
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.reader import SavedRun
from pgzoo.run_folder.summary import STUDY_INDEX, runs_and_studies, summary_of, training_curve
from pgzoo.studies.grid.labels import printable

_MOST_LISTED = 50


def print_result(result: Mapping[str, Any]) -> None:
    """Of a `Result`'s fields."""
    returns, seconds, steps = result["eval_returns"], result["train_seconds"], result["steps"]
    spread = f" ± {number(stdev(returns))}" if len(returns) > 1 else ""
    scored = "(mean ± standard deviation)" if spread else ""
    rows = [
        ("Greedy return", f"{number(result['eval_return'])}{spread} {scored}"),
        ("Episodes scored", f"{len(returns)}{cut_mark(result.get('cut_episodes', 0))}"),
        *(info_row(*each) for each in result.get("info", {}).items()),
        ("Training return", f"{number(result['train_return'])} (mean of the latest episodes)"),
        ("Steps", f"{steps:,}{' (stopped early)' if result['stopped_early'] else ''}"),
        ("Updates", f"{result['updates']:,}" if result["updates"] else NO_UPDATE),
        ("Training time", f"{seconds:,.1f} s, {steps / seconds if seconds else 0:,.0f} steps/s"),
        ("Run folder", result["run_dir"]),
    ]
    _print_curve(result["run_dir"])
    console().print(table("Result", ["", ""], rows if returns else rows[2:]))


def print_next_steps(run: Path, budget: int, plan: Plan | None = None) -> None:
    steps = {"Plot it": quoted("pgzoo", "plot", run)}
    with suppress(Refused):
        command = SavedRun(run, "eval").command()
        steps = {"Score it again": command, **steps}
        if plan and plan.env.renders:
            steps = {"Watch it play": f"{command} --render", **steps}
            del steps["Score it again"]
    config = quoted("pgzoo", "compare", "--config", run / "config.toml")
    steps["Compare"] = f"{config} --vary gamma=0.95,0.99 --eval-every {max(1, budget // 10)}"
    for what, command in steps.items():
        console().print(Text(f"{what + ':':16}", "dim") + command, soft_wrap=True)


def show_run(run: Path, as_json: bool) -> None:
    if (run / STUDY_INDEX).is_file():
        raise Refused(f"'{run}' is a study. For its results: {quoted('pgzoo', 'report', run)}")
    if not (run / "run.json").is_file():
        raise Refused(f"'{run}' is not a pgzoo run. pgzoo list runs shows those that are here.")
    summary = summary_of(run)
    if as_json:
        print_json(summary)
        return
    config = summary["config"]
    named = {keyword(kind) for kind in KINDS}
    parts, options = (
        "  ".join(
            f"{dashed(key)}={show(value)}"
            for key, value in config.items()
            if (key in named) == are_parts and value != "none" and key not in ("algo", "env")
        )
        for are_parts in (True, False)
    )
    with blame(Refused, f"'{run}' is damaged"):
        versions = ", ".join(f"{name} {each}" for name, each in summary["versions"].items())
        rows = {
            "Parts": parts,
            "Options": options,
            "Preset": summary["preset"],
            "Versions": versions,
        }
        title = printable(f"{summary['algo']} on {summary['env']}")
        console().print(table(title, ["", ""], [(k, printable(v)) for k, v in rows.items()]))
        if summary["status"] == "finished":
            print_result(summary)
            print_next_steps(run, summary["steps"])
            return
    _print_curve(run)
    if summary["failure"]:
        say(printable(f"It failed: {summary['failure']}"), "red")
        return
    say(f"Unfinished. Unless it is still running: {SavedRun(run, 'resume').command()}", "yellow")


def list_runs(folders: Sequence[str], as_json: bool) -> None:
    tops = [*map(user_path, folders)] or [Path()]
    for top in (top for top in tops if not top.is_dir()):
        raise Refused(f"'{top}' is not a folder.")
    found = [*dict.fromkeys(folder for top in tops for folder in runs_and_studies(top))]
    studies = [folder for folder in found if (folder / STUDY_INDEX).is_file()]
    runs = [folder for folder in found if not (folder / STUDY_INDEX).is_file()]
    runs += [f.parent for top in tops if top in studies for f in top.glob("*/seed-*/run.json")]
    summaries = []
    for run in runs:
        try:
            summaries.append(summary_of(run))
        except Refused as error:
            say(printable(f"Left out: {error}"), "yellow")
    summaries.sort(key=lambda summary: summary["written"])
    if as_json:
        print_json(summaries)
        return
    rows = [
        (
            *(printable(each[key]) for key in ("run_dir", "algo", "env")),
            f"{each['steps']:,}",
            number(each["eval_return"]) if each["status"] == "finished" else each["status"],
        )
        for each in summaries[-_MOST_LISTED:]
    ]
    listed = table(
        "Runs, the newest last", ["Folder", "Algo", "Environment", "Steps", "Return"], rows
    )
    for index, column in enumerate(listed.columns):
        column.no_wrap = index not in (0, 2)
    if rows or not studies:
        console().print(listed if rows else "There is no run here. pgzoo run --algo ppo makes one.")
    if len(summaries) > _MOST_LISTED:
        say(f"There are {len(summaries) - _MOST_LISTED:,} older ones; --json has all.", "dim")
    for study in (study for study in studies[:_MOST_LISTED] if study not in tops):
        say(printable(f"A study: {quoted('pgzoo', 'report', study)}"), "dim")


def _print_curve(run: Path) -> None:
    curve, screen = training_curve(run), console()
    if len(curve.steps) > 1:
        screen.print(chart("Training return", curve.steps, curve.values, screen.options))
