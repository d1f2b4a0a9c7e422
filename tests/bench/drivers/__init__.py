"""Programs that time one library each, inside the venv that holds it.

A peer's clock starts after its replay warm-up and its first updates, so it leaves out imports,
construction and JIT compilation.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict

from tests.bench.work import Timing, Work

# Some peers print to standard output themselves, so results carry a prefix.
MARK = "timing: "
REPLAY_CAPACITY = 100_000


def serve(train: Callable[..., Timing]) -> None:
    """Call `train(work, **settings)` for each work in the request on the command line."""
    request = json.loads(sys.argv[1])
    for fields in request["works"]:
        timing = train(Work(**fields), **request["settings"])
        print(f"\n{MARK}{json.dumps(asdict(timing))}", flush=True)


def confine_jax(threads: int) -> None:
    """Call before JAX first computes: it sizes its thread pools by the cores it may use."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
