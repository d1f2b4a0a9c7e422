"""Turn work into each contestant's processes, and their output into measurements."""

import json
import sys
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from tests.bench import process
from tests.bench.drivers import MARK
from tests.bench.work import Timing, Work


@dataclass(frozen=True)
class Measurement:
    timings: list[Timing]  # one for each concurrent copy
    finished: process.Finished

    @property
    def speed(self) -> float:
        return sum(timing.speed for timing in self.timings)

    def work_done(self, work: Work) -> float | None:
        """Gradient steps taken, as a share of those that the work asks for."""
        if any(timing.updates is None for timing in self.timings):
            return None
        expected = sum(work.expected_updates(timing.steps) for timing in self.timings)
        return sum(timing.updates for timing in self.timings) / expected


def thread_variables(threads: int) -> dict[str, str]:
    names = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    return dict.fromkeys(names, str(threads))


def pgzoo_run(flags: list[str], checkout: Path = process.ROOT) -> tuple[dict, process.Finished]:
    """`pgzoo run` into a throwaway folder; returns its JSON document."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", "-m", "pgzoo", "run", *flags, "--out", folder, "--json"]
        finished = process.run([command], {"PYTHONPATH": f"{checkout}:{checkout}/plugins"})
    return json.loads(finished.outputs[0]), finished


def pgzoo_cli(work: Work, *more: str, checkout: Path = process.ROOT) -> Measurement:
    flags = [*more]
    for key, value in work.pgzoo_options().items():
        text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
        flags += ["--" + key.replace("_", "-"), text]
    for key, value in work.env_args.items():
        flags += ["--env-arg", f"{key}={json.dumps(value)}"]
    result, finished = pgzoo_run(flags, checkout)
    timing = Timing.of_pgzoo(work, result["steps"], result["updates"], result["train_seconds"])
    return Measurement([timing], finished)


def pgzoo_api(works: list[Work]) -> list[Measurement]:
    """All the works through `pgzoo.train`, in one process."""
    return _measurements(process.run([driver_command(sys.executable, "pgzoo", works)]))


def peer(python: str, driver: str, works: list[Work], threads: int) -> list[Measurement]:
    """All the works in one process, or in one for each worker, with the steps shared out."""
    (copies,) = {work.workers or 1 for work in works}
    commands = []
    for copy in range(copies):
        shares = [
            replace(work, workers=None, steps=work.steps // copies, seed=work.seed * copies + copy)
            for work in works
        ]
        commands.append(driver_command(python, driver, shares, threads=threads))
    return _measurements(process.run(commands, thread_variables(threads)))


def thread_choices(work: Work) -> tuple[int, ...]:
    # Concurrent copies already take a core each.
    return (1,) if (work.workers or 1) > 1 else (1, 2)


def driver_command(python: str, driver: str, works: list[Work], **settings) -> list[str]:
    request = {"works": [asdict(work) for work in works], "settings": settings}
    return [python, "-m", f"tests.bench.drivers.run_{driver}", json.dumps(request)]


def _measurements(finished: process.Finished) -> list[Measurement]:
    by_copy = [
        [
            Timing(**json.loads(line.removeprefix(MARK)))
            for line in output.splitlines()
            if line.startswith(MARK)
        ]
        for output in finished.outputs
    ]
    return [Measurement(list(timings), finished) for timings in zip(*by_copy, strict=True)]
