"""pgzoo through its Python API."""

import functools
import tempfile

import gymnasium

import pgzoo
from tests.bench.drivers import serve
from tests.bench.work import Timing, Work


def train(work: Work) -> Timing:
    options = work.pgzoo_options()
    if work.env_args:
        options["env"] = functools.partial(gymnasium.make, work.env, **work.env_args)
    with tempfile.TemporaryDirectory() as folder:
        result = pgzoo.train(**options, out=f"{folder}/run")
    return Timing.of_pgzoo(work, result.steps, result.updates, result.train_seconds)


if __name__ == "__main__":
    serve(train)
