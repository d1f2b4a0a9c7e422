"""Studies: a whole one against Stable-Baselines3, a report on 1,000 runs, and false verdicts."""

import json
import random
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import tomli_w

from tests.bench import arguments, launch, process, report
from tests.bench.rows import ROWS
from tests.studies.null_studies import DISTRIBUTIONS, WORSE_CELLS, false_rates

SEEDS = 10
STEPS = 10_000
CORES = 2
PGZOO = [sys.executable, "-m", "pgzoo"]


def study(args) -> None:
    steps = int(STEPS * args.scale)
    works = [replace(ROWS[name], env="Pendulum-v1", steps=steps) for name in ("a2c", "ddpg")]
    with tempfile.TemporaryDirectory() as folder:
        variants = [work.pgzoo_options() | {"label": work.algo} for work in works]
        for variant in variants:
            del variant["seed"]
        config = Path(folder, "study.toml")
        config.write_text(tomli_w.dumps({"seeds": SEEDS, "cores": CORES, "variant": variants}))
        command = [*PGZOO, "compare", "--config", str(config), "--out", f"{folder}/s", "--json"]
        ours = process.run([command])
    assert [len(row["scores"]) for row in json.loads(ours.outputs[0])["rows"]] == [SEEDS] * 2
    report.log(f"pgzoo: {ours.seconds:.1f} s")
    shares = [
        [replace(work, seed=seed) for work in works for seed in range(core, SEEDS, CORES)]
        for core in range(CORES)
    ]
    commands = [launch.driver_command(args.peers_python, "sb3", s, threads=1) for s in shares]
    theirs = process.run(commands, launch.thread_variables(1))
    report.paragraph(
        f"### A study of 2 recipes x {SEEDS} seeds\n\n"
        + "".join(f"- {work.algo}: {work.describe()}\n" for work in works)
        + "\nWhole processes. Stable-Baselines3 has one long-lived process on "
        "each core, and saves nothing. pgzoo also saves every run and writes its report."
    )
    report.table(
        ["pgzoo compare, s", "Stable-Baselines3, s", "Ratio"],
        [[f"{ours.seconds:.1f}", f"{theirs.seconds:.1f}", f"{theirs.seconds / ours.seconds:.1f}x"]],
    )


def large_report(args) -> None:
    """The runs are copies of a real one, with other seeds, rates and scores."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        original, every = Path(folder, "original"), ["--eval-every", "5120"]
        process.run(
            [[*PGZOO, "run", "--algo", "a2c", "--steps", "51200", *every, "--out", str(original)]]
        )
        shutil.rmtree(original / "checkpoints")
        config = (original / "config.toml").read_text()
        result = json.loads((original / "result.json").read_text())
        scores = random.Random(0)
        for cells, copies in ((10, 1), (100, 1), (10, 10)):
            runs = Path(folder, f"cells-{cells}-{copies}")
            for index in range(1000):
                run = Path(shutil.copytree(original, runs / str(index)))
                gamma = f"gamma = {0.9 + index % cells / 1000} #"
                text = config.replace("seed = 0", f"seed = {index}").replace("gamma =", gamma)
                (run / "config.toml").write_text(text)
                for log in ("metrics.jsonl", "timing.jsonl"):
                    lines = (run / log).read_text().splitlines(keepends=True)
                    (run / log).write_text("".join(line * copies for line in lines))
                score = {"eval_return": scores.gauss(300 + index % cells, 20)}
                (run / "result.json").write_text(json.dumps(result | score))
            finished = process.run(
                [[*PGZOO, "report", str(runs), "--out", f"{folder}/r", "--json"]]
            )
            assert len(json.loads(finished.outputs[0])["rows"]) == cells
            sizes = [f"{cells} x {1000 // cells}", f"{1000 * len(lines) * copies:,}"]
            rows.append([*sizes, f"{finished.seconds:.1f}", f"{finished.rss_mib:.0f}"])
    report.paragraph("### A report on 1,000 runs\n\nThe whole process, figures included.")
    report.table(["Cells x seeds", "Metric rows", "Seconds", "Peak MiB"], rows)


def verdicts(args) -> None:
    count = int(2000 * args.scale)
    shapes = [(2, 1, "none"), (4, 2, "none"), *((4, 1, worse) for worse in WORSE_CELLS)]
    rows = []
    for name in DISTRIBUTIONS:
        for seeds in (3, 10):
            rates = [false_rates(name, seeds, c, e, count, worse) for c, e, worse in shapes]
            rows.append([name, str(seeds), *(f"{a:.1%} ({b:.1%})" for a, b in rates)])
    report.paragraph(
        f"### False verdicts\n\nThe share of {count:,} studies with equal best cells in which a "
        "winner is declared, and in brackets in which one of those is called worse."
    )
    report.table(
        ["Scores", "Seeds", *(f"{c} equal, {e} env, worse: {w}" for c, e, w in shapes)], rows
    )


PARTS = {"study": study, "report": large_report, "verdicts": verdicts}


def main() -> None:
    arguments.run_parts(arguments.parser(__doc__), PARTS)


if __name__ == "__main__":
    main()
