"""A study on Dask: two workers against one, and what a run costs the client and the scheduler."""

import json
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil

from pgzoo.run_folder.events import Result
from pgzoo.studies.execution.backend import Backend
from pgzoo.studies.execution.remote.messages import read_files
from pgzoo.studies.execution.tasks import Task
from tests.bench import arguments, process, report
from tests.helpers import plan_for
from tests.studies.loopback import Cluster

SEEDS = 16
STEPS = 90_000
DISPATCHED = 200
PGZOO = [sys.executable, "-m", "pgzoo"]


def scaling(args) -> None:
    steps = int(STEPS * args.scale)
    study = f"compare --algo a2c --env Acrobot-v1 --preset none --steps {steps} --seeds {SEEDS}"
    seconds, scores = [], []
    for count in (1, 2):
        with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster:
            cluster.add_worker("--nworkers", str(count))
            cluster.wait_for_workers(count)
            flags = ["--cluster", cluster.address, "--out", f"{folder}/study", "--json"]
            finished = process.run([[*PGZOO, *study.split(), *flags]])
        seconds.append(finished.seconds)
        scores.append(json.loads(finished.outputs[0])["rows"][0]["scores"])
        report.log(f"{count} workers: {finished.seconds:.1f} s")
    assert scores[0] == scores[1] and len(scores[0]) == SEEDS
    report.paragraph(
        f"### Two workers against one\n\n`pgzoo {study}`, the whole process with its report. The "
        "workers have one thread each, and have not yet imported torch."
    )
    report.table(
        ["One worker, s", "Two workers, s", "Ratio"],
        [[f"{seconds[0]:.1f}", f"{seconds[1]:.1f}", f"{seconds[0] / seconds[1]:.2f}x"]],
    )


def dispatch(args) -> None:
    count = max(2, int(DISPATCHED * args.scale))
    with tempfile.TemporaryDirectory() as folder, closing(Cluster(Path(folder))) as cluster:
        cluster.add_worker("--nworkers", "2")
        cluster.wait_for_workers(2)
        # Short runs, so that little of what the two processes spend is idling.
        tiny = {"steps": 100, "envs": 1, "rollout_steps": 50, "trace": False, "eval_episodes": 1}
        task = Task.of(plan_for("a2c", **tiny), Path())
        sides = [psutil.Process(), psutil.Process(cluster.scheduler.pid)]

        def cpu_seconds() -> list[float]:
            return [sum(side.cpu_times()[:2]) for side in sides]

        with closing(Backend(cluster.address, None, None).open(None, [task])) as workers:

            def train(names: range) -> None:
                for name in names:
                    workers.submit(replace(task, folder=Path(folder, f"run-{name}")))
                assert sum(isinstance(news, Result) for _, news in workers.news()) == len(names)

            train(range(-4, 0))
            before, began = cpu_seconds(), time.perf_counter()
            train(range(count))
            after, seconds = cpu_seconds(), time.perf_counter() - began
        size = sum(map(len, read_files(Path(folder, "run-0")).values()))
    report.paragraph(
        f"### The cost of a run\n\n{count} tiny runs on two warm workers, in {seconds:.1f} s. Each "
        f"returns {size / 1024:.0f} KiB. The CPU time includes what a process spends when idle."
    )
    costs = [(end - start) / count for start, end in zip(before, after, strict=True)]
    report.table(
        ["Process", "CPU for each run, ms", "Shortest run that keeps 1,000 workers busy, s"],
        [
            [name, f"{1000 * cost:.1f}", f"{1000 * cost:.0f}"]
            for name, cost in zip(["client", "scheduler"], costs, strict=True)
        ],
    )


PARTS = {"scaling": scaling, "dispatch": dispatch}


def main() -> None:
    arguments.run_parts(arguments.parser(__doc__), PARTS)


if __name__ == "__main__":
    main()
