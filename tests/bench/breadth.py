"""Every recipe, through the CLI and the Python API, against Stable-Baselines3 on untuned work.

The runs are short and single: they find slow spots, and throughput.py measures precisely.
Exits with 1 if a run fails.
"""

import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from tests.bench import arguments, cells, launch, report
from tests.bench.launch import Measurement
from tests.bench.process import RunError
from tests.bench.work import Timing, Work

NOTE = (
    "Steps a second in single short runs, worst ratio first; Stable-Baselines3 (SB3) has the "
    "better of one and two threads. SB3 has no REINFORCE, SPG or one-step actor-critic. Its A2C "
    "stands in, with one-step rollouts for actor-critic and, for the episode recipes, as many "
    "samples an update as pgzoo averaged; it trains a critic even where the recipe has none. "
    "For a3c it runs an independent A2C process for each worker, speeds summed."
)


@dataclass(frozen=True)
class Result:
    recipe: str
    variation: str
    cli: float
    api: float
    sb3: float

    @property
    def worst_ratio(self) -> float:
        return min(self.cli, self.api) / self.sb3


def sb3_work(work: Work, ours: Timing) -> Work:
    """The nearest work that Stable-Baselines3 can do."""
    if work.episodes:
        # Only a run can tell how long the episodes are.
        rollout = max(1, round(ours.steps / max(1, ours.updates) / work.envs))
        return replace(work, algo="a2c", episodes=None, rollout_steps=rollout, steps=ours.steps)
    if work.algo == "actor-critic":
        return replace(work, algo="a2c", rollout_steps=1)
    return work


def measure(recipe: str, works: dict[str, Work], args, cache: Path) -> tuple[list[Result], bool]:
    """A recipe's results, and whether any cell failed."""
    # The CLI goes first: with a process for each cell, one failure does not take the others.
    cli: dict[str, Measurement] = {}
    for variation, work in works.items():
        try:
            cli[variation] = launch.pgzoo_cli(work, args.compile, cache)
        except RunError as error:
            report.log(f"{recipe}, {variation} failed: {error}")
    if not cli:
        return [], True
    api = launch.pgzoo_api([works[name] for name in cli], args.compile, cache)
    theirs = [sb3_work(works[name], run.timings[0]) for name, run in cli.items()]
    sb3 = [
        launch.peer(args.peers_python, "sb3", theirs, threads)
        for threads in launch.thread_choices(theirs[0])
    ]
    results = [
        Result(recipe, name, cli[name].speed, api[i].speed, max(runs[i].speed for runs in sb3))
        for i, name in enumerate(cli)
    ]
    return results, len(cli) < len(works)


def line(result: Result) -> list[str]:
    speeds = (f"{speed:,.0f}" for speed in (result.cli, result.api, result.sb3))
    ratios = (f"{speed / result.sb3:.2f}x" for speed in (result.cli, result.api))
    return [result.recipe, result.variation, *speeds, *ratios]


def main() -> int:
    parser = arguments.parser(__doc__)
    arguments.add_selection(parser, "--recipes", cells.BASES)
    arguments.add_selection(parser, "--variations", cells.VARIATIONS)
    parser.add_argument("--compile", choices=["auto", "on", "off"], default="auto")
    args = parser.parse_args()

    report.machine(args.peers_python)
    results, failures = [], []
    with tempfile.TemporaryDirectory() as cache:
        for recipe in args.recipes:
            works = {
                variation: work.scaled(args.scale)
                for variation in args.variations
                if (work := cells.cell(recipe, variation))
            }
            if not works:
                continue
            report.log(f"{recipe}: {len(works)} cells")
            try:
                measured, failed = measure(recipe, works, args, Path(cache))
            except RunError as error:
                report.log(f"{recipe} failed: {error}")
                measured, failed = [], True
            results += measured
            if failed:
                failures.append(recipe)

    report.paragraph(NOTE)
    results.sort(key=lambda result: result.worst_ratio)
    header = ["Recipe", "Variation", "CLI", "API", "SB3", "CLI / SB3", "API / SB3"]
    report.table(header, [line(result) for result in results])
    if failures:
        report.paragraph(f"Failed runs are missing for: {', '.join(failures)}.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
