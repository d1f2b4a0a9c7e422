"""`pgzoo eval` and `pgzoo export`."""

from dataclasses import asdict
from typing import Any

import click

from pgzoo.cli.common import (
    checkpoint_flag,
    env_flags,
    eval_env_arg_flag,
    eval_env_flag,
    guarded_stdout,
    json_flag,
    plugin_flag,
    print_json,
    track_flag,
)
from pgzoo.display.text import NO_UPDATE, console, cut_mark, info_row, number, say, table
from pgzoo.parallel import watchdog


@click.command("eval")
@click.argument("run")
@click.option("--episodes", metavar="N", help="How many.  [100, or 1 when watching]")
@click.option("--sample/--greedy", help="Sample the policy, or take its mode (the default).")
@click.option("--seed", metavar="N", help="Seed of the episodes.  [the run's]")
@click.option("--episode-cap", metavar="N", help="Length at which to cut an episode.  [the run's]")
@click.option("--video", metavar="FILE", help="Record the episodes to a .gif or .mp4.")
@click.option("--render", is_flag=True, help="Show the episodes in a window.")
@checkpoint_flag
@env_flags
@eval_env_flag
@eval_env_arg_flag
@track_flag
@plugin_flag
@json_flag
def eval_command(as_json: bool, **arguments: Any) -> None:
    """Score a saved agent on fresh episodes."""
    with guarded_stdout(as_json), watchdog.guarding():
        from pgzoo.inference.api import evaluate

        evaluation = evaluate(**arguments)
    if evaluation.note:
        say(evaluation.note, "yellow")
    returns, (low, high) = evaluation.returns, evaluation.interval or (None, None)
    if as_json:
        print_json(
            {
                "eval_return": evaluation.eval_return,
                "ci_low": low,
                "ci_high": high,
                "returns": returns,
                "cut_episodes": evaluation.cut_episodes,
                "no_update": evaluation.no_update,
                "info": evaluation.info,
            }
        )
        return
    rows = [
        (
            f"{'Sampled' if arguments['sample'] else 'Greedy'} return",
            number(evaluation.eval_return),
        ),
        ("95% interval", f"{number(low)} to {number(high)}" if evaluation.interval else "-"),
        ("Worst, best", f"{number(min(returns))}, {number(max(returns))}"),
        *(info_row(*each) for each in evaluation.info.items()),
        ("Episodes", f"{len(returns)}{cut_mark(evaluation.cut_episodes)}"),
        *([("Updates", NO_UPDATE)] if evaluation.no_update else []),
        *([("Video", arguments["video"])] if arguments["video"] else []),
    ]
    console().print(table("Evaluation", ["", ""], rows))


@click.command("export")
@click.argument("run")
@click.option("--format", metavar="onnx|pt2", help="pt2 is torch.export's.  [by --out, or onnx]")
@click.option("--out", metavar="FILE", help="Where to write.  [policy.FORMAT in the run's folder]")
@checkpoint_flag
@plugin_flag
@json_flag
def export_command(as_json: bool, **arguments: Any) -> None:
    """Write the greedy policy, with its scaling, as a file that runs without pgzoo."""
    with guarded_stdout(True):
        from pgzoo.inference.api import export

        exported = export(**arguments)
    if as_json:
        print_json(asdict(exported))
        return
    rows = [
        ("File", exported.path),
        *((f"Input {name}", signature) for name, signature in exported.inputs.items()),
        *((f"Output {name}", signature) for name, signature in exported.outputs.items()),
        ("Checked", f"within {exported.max_error:.1g} of the live policy"),
    ]
    console().print(table("Export", ["", ""], rows))
