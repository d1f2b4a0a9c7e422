"""Native code: what building costs, a stranger's network and environment, and a busy machine."""

import subprocess
import sys
from dataclasses import replace
from statistics import median

from tests.bench import arguments, launch, report
from tests.bench.rows import ROWS

GYMNASIUM = "--no-native-envs"


def building(args) -> None:
    lines = []
    for name in ("a2c", "ppo-cartpole", "ddpg", "td3", "sac"):
        runs = {"auto": [], "off": []}
        for mode in [*runs] * 5:
            runs[mode].append(
                launch.pgzoo_cli(ROWS[name].scaled(0.1), f"--compile={mode}", GYMNASIUM)
            )
        native, traced = (
            (
                median(run.finished.seconds - run.timings[0].seconds for run in each),
                median(run.finished.rss_mib for run in each),
            )
            for each in runs.values()
        )
        lines.append([name, f"{native[0] - traced[0]:.2f}", f"{native[1] - traced[1]:.0f}"])
    report.paragraph("### Building\n\nWhat it adds to a process outside training, in medians of 5.")
    report.table(["Row", "Seconds", "MiB"], lines)


def stranger(args) -> None:
    lines = []
    for algo, steps in (("a2c", 60_000), ("ppo", 40_000), ("sac", 3_000)):
        flags = f"--algo {algo} --steps {steps} --preset none --eval-episodes 0 --network odd"
        flags += f" --plugin tests/bench/odd_network.py {GYMNASIUM}"
        native, traced = (speed(f"{flags} --compile {mode}") for mode in ("auto", "off"))
        lines.append([algo, f"{native:,.0f}", f"{traced:,.0f}", f"{native / traced:.1f}x"])
    report.paragraph("### A plugin's network\n\nSteps a second, in medians of 3.")
    report.table(["Recipe", "Native", "Traced", "Ratio"], lines)


def busy(args) -> None:
    flags = "--algo ppo --env tests/bench/picture_env.py:Dots --steps 8192 --eval-episodes 0"
    lines = [["Quiet", *(f"{speed(flags + more):,.0f}" for more in ("", " --threads 1"))]]
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as other:
        try:
            lines += [["Busy", *(f"{speed(flags + more):,.0f}" for more in ("", " --threads 1"))]]
        finally:
            other.kill()
    report.paragraph("### A small CNN beside one busy process\n\nSteps a second, in medians of 3.")
    report.table(["Machine", "Default threads", "One thread"], lines)


def tensor_envs(args) -> None:
    lander = "tests/bench/tensor_envs.py:Lander"
    row = ROWS["ppo-cartpole"].scaled(5)
    speeds = [
        median(launch.pgzoo_cli(replace(row, env=env)).speed for _ in range(3))
        for env in (row.env, lander)
    ]
    report.paragraph(
        f"### A tensor environment of one's own\n\nOn the ppo-cartpole row it has "
        f"{speeds[1] / speeds[0]:.2f} of CartPole's speed. With more copies:"
    )
    lines = []
    for envs in (256, 4096, 16_384, 65_536):
        rounds = max(2, 2**14 // envs)
        work = replace(row, env=lander, envs=envs, rollout_steps=16, steps=16 * envs * rounds)
        run = launch.pgzoo_cli(work, "--threads=1")
        lines.append([f"{envs:,}", f"{run.speed:,.0f}", f"{run.finished.rss_mib:,.0f}"])
    report.table(["Copies, with 16 steps each in a rollout", "Steps/s", "MiB"], lines)


def speed(flags: str) -> float:
    results = [launch.pgzoo_run(flags.split())[0] for _ in range(3)]
    return median(result["steps"] / result["train_seconds"] for result in results)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (building, stranger, busy, tensor_envs)}
    arguments.run_parts(arguments.parser(__doc__), parts)
