"""What pgzoo's conveniences cost: progress and logging, checkpoints, plugins, and memory."""

import argparse
import contextlib
import os
import pty
import resource
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import pgzoo
from pgzoo.runs.session import Session

QUIET = {"preset": "none", "eval_episodes": 0, "compile": "off", "progress": False}
TWIN = """
import pgzoo

@pgzoo.register("advantage", "twin", requires=[pgzoo.tags.VALUE_FUNCTION])
def twin(rollout, value, next_value, *, gamma):
    delta = rollout.reward + gamma * next_value * ~rollout.terminated - value
    advantage = pgzoo.discounted_sum(delta, gamma * 0.95 * rollout.continues)
    return advantage, advantage + value
"""


def train(**settings):
    with tempfile.TemporaryDirectory() as out:
        return pgzoo.train(**QUIET | settings, out=out)


def share_outside_training(**settings):
    """Time between the start and the end that is not the runner's: logs, the bar and saves."""
    moments = {}
    result = train(
        **settings, callbacks=lambda event: moments.update({type(event): time.perf_counter()})
    )
    whole = moments[pgzoo.Finished] - moments[pgzoo.Started]
    return f"{1 - result.train_seconds / whole:.1%} of {whole:.1f} s"


def progress():
    reader, terminal = pty.openpty()
    threading.Thread(
        target=lambda: [*iter(lambda: os.read(reader, 1 << 16), b"")], daemon=True
    ).start()
    with contextlib.redirect_stderr(os.fdopen(terminal, "w", closefd=False)):
        shares = {
            algo: share_outside_training(algo=algo, progress=True) for algo in ("a2c", "ddpg")
        }
    print("Logging, the live bar and checkpoints in a default run:", shares)


def checkpoints():
    settings = {
        "algo": "ddpg",
        "env": "HalfCheetah-v5",
        "steps": 10**6,
        "warmup_steps": 10**6,
        "envs": 50,
    }
    saves, save = [], Session._save

    def timed(session):
        began = time.perf_counter()
        save(session)
        saves.append(time.perf_counter() - began)

    Session._save, before = timed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    share = share_outside_training(**settings)
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024
    raw = 10**6 * (4 * (17 + 6 + 1 + 17) + 2)
    print(f"A million HalfCheetah transitions: saves take {share} (the last {saves[-1]:.2f} s)")
    print(f"  peak memory grew by {grown / 2**20:.0f} MiB; the raw bytes are {raw / 2**20:.0f} MiB")


def plugin():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "twin.py").write_text(TWIN)
        settings = {"algo": "a2c", "steps": 60_000, "plugin": f"{folder}/twin.py"}
        pairs = [
            [train(**settings, advantage=name).train_seconds for name in ("gae", "twin")]
            for _ in range(7)
        ]
    print(f"A plugin's GAE against the built-in: {median(b / a for a, b in pairs):.2f} of the time")


def memory():
    for steps in (300_000, 3_000_000):
        with tempfile.TemporaryDirectory() as out:
            flags = f"run --algo a2c --steps {steps} --json --out".split()
            process = subprocess.Popen(
                [sys.executable, "-m", "pgzoo", *flags, out],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            print(f"a2c, {steps:,} steps: {os.wait4(process.pid, 0)[2].ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (memory, progress, plugin, checkpoints)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", default=",".join(parts))
    for name in parser.parse_args().parts.split(","):
        parts[name]()
