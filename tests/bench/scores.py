"""The tables of docs/scores.md: the final policy's greedy return, on seeds not used for tuning.

Finished runs are kept in `--keep`, so that the same command carries on after an interruption.
Empty that folder when the code or a preset has changed.
"""

import hashlib
import json
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

from tests.bench import arguments, process, report
from tests.bench.score_rows import SUITES, Row


def kept(folder: Path, key: object, run) -> dict:
    path = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        result = run()
        path.write_text(json.dumps(result))
        report.log(f"{key}: {result['eval_return']:,.0f} in {result['seconds']:.0f} s")
    return json.loads(path.read_text())


def run_pgzoo(row: Row, seed: int, episodes: int, extra: str) -> dict:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pgzoo", "run", "--env", row.env, "--json", "--out", out]
        command += f"--algo {row.flags} {extra} --seed {seed} --eval-episodes {episodes}".split()
        finished = process.run([command])
        rows = map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines())
        curve = [each["eval_return"] for each in rows if "eval_return" in each]
    return json.loads(finished.outputs[0]) | {"curve": curve, "seconds": finished.seconds}


def run_sb3(python: str, row: Row, seed: int, episodes: int) -> dict:
    algo, *flags = row.flags.split()
    steps = int(float(flags[flags.index("--steps") + 1]))
    request = {"algo": algo, "env": row.env, "steps": steps, "seed": seed, "episodes": episodes}
    command = [python, "-m", "tests.bench.drivers.score_sb3"]
    finished = process.run([[*command, json.dumps(request | {"settings": row.sb3})]])
    return json.loads(finished.outputs[0]) | {"seconds": finished.seconds}


def listed(results: list[dict], key: str = "eval_return") -> str:
    return ", ".join(f"{result[key]:.{0 if abs(result[key]) >= 20 else 1}f}" for result in results)


def cells(suite: str, row: Row, ours: list[dict], theirs: list[dict]) -> dict[str, str]:
    def mean(results, key="eval_return"):
        return f"{fmean(result[key] for result in results):,.1f}"

    line = {"Environment": row.env, "`--algo`": f"`{row.flags.partition(' --steps')[0]}`"}
    line |= {"Steps": f"{ours[0]['steps']:,}", "Returns": listed(ours)}
    if suite == "targets":
        reached = sum(result["eval_return"] >= row.goal for result in ours)
        line |= {"Goal": f"{row.goal}", "Reached": f"{reached} of {len(ours)}"}
    elif suite == "mujoco":
        line |= {
            "Mean": mean(ours),
            "Best": f"{max(map(fmean, zip(*(r['curve'] for r in ours), strict=True))):,.0f}",
            "Published": f"{row.goal:,}",
        }
    else:
        line |= {"Mean": mean(ours)}
        line |= {"SB3's returns": listed(theirs), "SB3's mean": mean(theirs)} if theirs else {}
    return line | {"Slowest run": f"{max(result['seconds'] for result in ours):.0f} s"}


def main() -> None:
    parser = arguments.parser(__doc__)
    arguments.add_selection(parser, "--suites", SUITES)
    parser.add_argument("--only", default="", help="keep the rows that hold one of these texts")
    parser.add_argument("--extra", default="", help="more flags for every run of pgzoo")
    parser.add_argument("--no-peer", action="store_true", help="leave Stable-Baselines3 out")
    parser.add_argument("--seeds", type=int, help="in place of the suite's own count")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--keep", type=Path, default=Path("runs/scores"))
    args = parser.parse_args()
    args.keep.mkdir(parents=True, exist_ok=True)

    def ours(row, seed, episodes):
        key = ("pgzoo", row.env, row.flags, args.extra, seed)
        return kept(args.keep, key, lambda: run_pgzoo(row, seed, episodes, args.extra))

    def theirs(row, seed, episodes):
        key = ("sb3", row.env, row.flags, seed)
        return kept(args.keep, key, lambda: run_sb3(args.peers_python, row, seed, episodes))

    def alone(row):
        return args.no_peer or row.sb3 is None

    for suite in args.suites:
        rows, seeds, episodes = SUITES[suite]
        seeds = args.seeds or seeds
        rows = [
            r for r in rows if any(text in f"{r.env} {r.flags}." for text in args.only.split(","))
        ]
        with ThreadPoolExecutor(args.jobs) as pool:
            started = [
                [
                    [pool.submit(side, row, seed, episodes) for seed in range(count)]
                    for side, count in ((ours, seeds), (theirs, 0 if alone(row) else seeds))
                ]
                for row in rows
            ]
        lines = [
            cells(suite, row, *([run.result() for run in side] for side in sides))
            for row, sides in zip(rows, started, strict=True)
        ]
        if lines:
            report.table(list(lines[0]), [list(line.values()) for line in lines])


if __name__ == "__main__":
    main()
