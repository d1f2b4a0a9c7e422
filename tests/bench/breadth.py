"""Every recipe, through the CLI and the Python API, on work that was not tuned for.

It is set against Stable-Baselines3, or with `--earlier` against another checkout of pgzoo. The
runs are short and single: they find slow spots, and throughput.py measures precisely.
Exits with 1 if a run fails.
"""

import sys
from dataclasses import replace
from pathlib import Path

from tests.bench import arguments, cells, launch, report
from tests.bench.process import RunError
from tests.bench.work import Timing, Work

NOTE = (
    "Stable-Baselines3 (SB3) has the better of one and two threads. It has no REINFORCE, SPG or "
    "one-step actor-critic. Its A2C stands in, with one-step rollouts for actor-critic and, for "
    "the episode recipes, as many samples an update as pgzoo averaged; it trains a critic even "
    "where the recipe has none. For a3c it runs an independent A2C process for each worker."
)


def sb3_work(work: Work, ours: Timing) -> Work:
    """The nearest work that Stable-Baselines3 can do."""
    if work.episodes:
        # Only a run can tell how long the episodes are.
        rollout = max(1, round(ours.steps / max(1, ours.updates) / work.envs))
        return replace(work, algo="a2c", episodes=None, rollout_steps=rollout, steps=ours.steps)
    if work.algo == "actor-critic":
        return replace(work, algo="a2c", rollout_steps=1)
    return work


def measure(works: list[Work], args) -> list[tuple[float, ...]]:
    """For each work, the speeds through the CLI, through the API and of the other side."""
    cli, api = [launch.pgzoo_cli(work) for work in works], launch.pgzoo_api(works)
    if args.earlier:
        tries = [[launch.pgzoo_cli(work, checkout=args.earlier) for work in works]]
    else:
        theirs = [sb3_work(work, run.timings[0]) for work, run in zip(works, cli, strict=True)]
        choices = launch.thread_choices(theirs[0])
        tries = [launch.peer(args.peers_python, "sb3", theirs, threads) for threads in choices]
    return [
        (one.speed, other.speed, max(run.speed for run in rest))
        for one, other, *rest in zip(cli, api, *tries, strict=True)
    ]


def main() -> int:
    parser = arguments.parser(__doc__)
    arguments.add_selection(parser, "--recipes", cells.BASES)
    arguments.add_selection(parser, "--variations", cells.VARIATIONS)
    parser.add_argument("--earlier", type=lambda text: Path(text).resolve(), help="a checkout")
    args = parser.parse_args()

    report.machine(args.peers_python)
    results, failures = [], []
    for recipe in args.recipes:
        works = {
            variation: work.scaled(args.scale)
            for variation in args.variations
            if (work := cells.cell(recipe, variation))
            and (args.earlier or not {recipe, variation} & cells.NOT_IN_SB3)
        }
        try:
            speeds = measure([*works.values()], args) if works else []
        except RunError as error:
            report.log(f"{recipe} failed: {error}")
            failures.append(recipe)
            continue
        for variation, (cli, api, theirs) in zip(works, speeds, strict=True):
            report.log(f"{recipe}, {variation}: {cli / theirs:.2f}x, {api / theirs:.2f}x")
            figures = [f"{speed:,.0f}" for speed in (cli, api, theirs)]
            figures += [f"{speed / theirs:.2f}x" for speed in (cli, api)]
            results.append((min(cli, api) / theirs, [recipe, variation, *figures]))

    other = "Earlier" if args.earlier else "SB3"
    report.paragraph(f"Steps a second, worst ratio first. {'' if args.earlier else NOTE}")
    header = ["Recipe", "Variation", "CLI", "API", other, f"CLI / {other}", f"API / {other}"]
    report.table(header, [line for _, line in sorted(results)])
    if failures:
        report.paragraph(f"Failed runs are missing for: {', '.join(failures)}.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
