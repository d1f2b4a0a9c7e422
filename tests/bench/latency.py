"""How long a user waits: start-up, time to solve CartPole-v1, and the gain from a second worker."""

import json
import math
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from tests.bench import arguments, launch, process, report
from tests.bench.rows import ROWS

SOLVED = "475"
STARTUP_REPEATS = 7
SCALING_SCALE = 20  # long enough that workers starting at different moments do not matter


def startup(args) -> None:
    pgzoo = str(Path(sys.executable).with_name("pgzoo"))
    commands = {
        'python -c "import torch"': [sys.executable, "-c", "import torch"],
        "pgzoo list": [pgzoo, "list"],
        "pgzoo --help": [pgzoo, "--help"],
    }
    rounds = [
        [process.run([command]).seconds for command in commands.values()]
        for _ in range(STARTUP_REPEATS)
    ]
    times = [median(column) for column in zip(*rounds, strict=True)]
    report.paragraph(f"### Start-up\n\nMedians of {STARTUP_REPEATS} interleaved runs.")
    report.table(
        ["Command", "Seconds", "Share of importing torch"],
        [
            [f"`{name}`", f"{seconds:.3f}", f"{seconds / times[0]:.0%}"]
            for name, seconds in zip(commands, times, strict=True)
        ],
    )


def solve_pgzoo(algo: str, seed: int) -> tuple[dict, process.Finished]:
    flags = ["--algo", algo, "--advantage", "gae", "--stop-at", SOLVED, "--seed", str(seed)]
    return launch.pgzoo_run(flags)


def solve_sb3(python: str, seed: int, threads: int) -> tuple[dict, process.Finished]:
    command = [python, "-m", "tests.bench.drivers.solve_sb3", str(seed), SOLVED]
    finished = process.run([command], launch.thread_variables(threads))
    return json.loads(finished.outputs[0]), finished


def better_sb3_threads(python: str) -> int:
    def speed(threads: int) -> float:
        result, finished = solve_sb3(python, 0, threads)
        return result["steps"] / finished.seconds

    return max((1, 2), key=speed)


def solve(args) -> None:
    python = args.peers_python
    threads = better_sb3_threads(python)
    solvers = {
        f"Stable-Baselines3 PPO, tuned, threads: {threads}": (
            lambda seed: solve_sb3(python, seed, threads)
        ),
        "pgzoo A3C with GAE": partial(solve_pgzoo, "a3c"),
        "pgzoo PPO": partial(solve_pgzoo, "ppo"),
    }
    times = {name: [] for name in solvers}
    for seed in range(args.seeds):
        for name, solver in solvers.items():
            result, finished = solver(seed)
            # Leaving an unsolved run out would flatter the median.
            times[name].append(finished.seconds if result["stopped_early"] else math.inf)
            report.log(f"seed {seed}, {name}: {times[name][-1]:.1f} s, {result['steps']:,} steps")
    reference = median(next(iter(times.values())))
    report.paragraph(
        "### Time to solve CartPole-v1\n\nThe whole process, until the last "
        f"100 training episodes average {SOLVED}. An unsolved run counts as endless."
    )
    report.table(
        ["Contestant", "Median, s", "Range", "Seeds solved", "Share of SB3's time"],
        [
            [
                name,
                f"{median(seconds):.1f}",
                f"{min(seconds):.1f} to {max(seconds):.1f}",
                f"{sum(map(math.isfinite, seconds))} of {args.seeds}",
                f"{median(seconds) / reference:.0%}",
            ]
            for name, seconds in times.items()
        ],
    )


def scaling(args) -> None:
    work = ROWS["a3c"].scaled(SCALING_SCALE * args.scale)
    rows = []
    for title, flag in (("Default", "--native-envs"), ("Gymnasium's", "--no-native-envs")):
        speeds = {1: [], 2: []}
        for seed in range(args.repeats):
            for workers, runs in speeds.items():
                runs.append(launch.pgzoo_cli(replace(work, workers=workers, seed=seed), flag).speed)
        one, two = map(median, speeds.values())
        rows.append([title, f"{one:,.0f}", f"{two:,.0f}", f"{two / one:.2f}x"])
    report.paragraph(
        f"### A3C's workers\n\nSteps a second on the a3c row, medians of {args.repeats} runs."
    )
    report.table(["Environment", "1 worker", "2 workers", "Ratio"], rows)


PARTS = {"startup": startup, "solve": solve, "scaling": scaling}


def main() -> None:
    parser = arguments.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="for the time to solve")
    parser.add_argument("--repeats", type=int, default=3, help="for the workers' speed")
    arguments.run_parts(parser, PARTS)


if __name__ == "__main__":
    main()
