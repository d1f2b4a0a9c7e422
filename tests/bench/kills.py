"""Kills runs at random moments, and checks that each resumes to the unbroken run's very bits.

`random` kills with SIGKILL while checkpoints are written after every report, so that many kills
land inside a save. `matrix` kills each sync recipe once by SIGTERM and once by SIGKILL, on each
family of environments, native and traced.
"""

import argparse
import itertools
import multiprocessing
import os
import random
import signal
import tempfile
import time
from pathlib import Path

import pgzoo
from tests.helpers import CONTINUOUS_ONLY, FROM_REPLAY, SYNC_RECIPES

# Forks of a server that has imported torch start in milliseconds.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(
    ["pgzoo.training.api", "pgzoo.training.session", "pgzoo.run_folder.reader"]
)


def train(settings, out, started):
    def announce(event):
        if isinstance(event, pgzoo.Started):
            started.set()

    if Path(out, "run.json").exists():
        pgzoo.resume(out, callbacks=announce, progress=False)
    else:
        pgzoo.train(**settings, out=out, callbacks=announce, progress=False)


def killed_and_resumed(settings, signals):
    """How many signals hit a running process, and how many of those a half-written file."""
    settings = {"preset": "none", "eval_episodes": 0, "checkpoint_every": 0, **settings}
    hits = in_saves = 0
    with tempfile.TemporaryDirectory() as folder:
        whole = pgzoo.train(**settings, out=f"{folder}/whole", progress=False)
        out = Path(folder, "broken")
        for number in signals:
            started = CONTEXT.Event()
            process = CONTEXT.Process(target=train, args=(settings, out, started))
            process.start()
            assert started.wait(120), "it could not be resumed"
            time.sleep(random.uniform(0.05, 1) * whole.train_seconds / (len(signals) + 1))
            if process.is_alive():
                os.kill(process.pid, number)
            process.join()
            hits += process.exitcode == -number
            in_saves += any(out.glob("checkpoints/.*.partial"))
        resumed = pgzoo.resume(out, progress=False)
        assert resumed.weights_sha256 == whole.weights_sha256, settings
        assert (out / "metrics.jsonl").read_bytes() == (
            whole.run_dir / "metrics.jsonl"
        ).read_bytes()
    return hits, in_saves


def at_random(kills):
    recipes = itertools.cycle([{"algo": "ddpg", "steps": 8000}, {"algo": "a2c", "steps": 600_000}])
    hits = in_saves = 0
    while hits < kills:
        settings = {**next(recipes), "seed": hits}
        more_hits, more_in_saves = killed_and_resumed(settings, [signal.SIGKILL] * 10)
        hits, in_saves = hits + more_hits, in_saves + more_in_saves
    print(f"{hits} kills, {in_saves} of them inside a save: every run resumed exactly")


def matrix(modes, algos):
    for mode, algo in itertools.product(modes, algos):
        continuous = algo in CONTINUOUS_ONLY
        for env, env_args in (
            ("Pendulum-v1" if continuous else "CartPole-v1", {}),
            ("LunarLander-v3", {"continuous": continuous}),
            *([] if algo == "dqn" else [("Hopper-v5", {})]),
        ):
            size = (
                {"steps": 1500, "warmup_steps": 100}
                if algo in FROM_REPLAY
                else {"steps": 8000, "envs": 4}
            )
            settings = {"algo": algo, "env": env, "env_args": env_args, "compile": mode, **size}
            hits, _ = killed_and_resumed(settings, [signal.SIGTERM, signal.SIGKILL])
            print(f"--compile {mode}: {algo} on {env} is exact after {hits} kills", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["random", "matrix"])
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--compile", default="auto,off")
    parser.add_argument("--algos", default=",".join(SYNC_RECIPES))
    arguments = parser.parse_args()
    if arguments.part == "random":
        at_random(arguments.kills)
    else:
        matrix(arguments.compile.split(","), arguments.algos.split(","))
