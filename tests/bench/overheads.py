"""What pgzoo's conveniences cost: progress and logging, checkpoints, plugins, and memory."""

import contextlib
import os
import pty
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import pgzoo
from tests.bench import arguments, process

QUIET = {"preset": "none", "eval_episodes": 0, "progress": False}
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
    return f"{whole - result.train_seconds:.2f} of {whole:.1f} s"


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


def peak_mib(flags):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pgzoo", "run", *flags.split(), "--out", out]
        return process.run([command]).rss_mib


def checkpoints():
    """Random actions fill the buffer quickly, which makes saves as large a share as they get."""
    fill = {"algo": "ddpg", "steps": 10**6, "warmup_steps": 10**6, "envs": 50}
    share = share_outside_training(**fill, env="HalfCheetah-v5")
    print(f"Filling a replay of a million HalfCheetah transitions: saves take {share}")


def replay():
    fill = "--algo ddpg --steps 1e6 --warmup-steps 1e6 --envs 50 --buffer-size"
    small, large = (peak_mib(f"{fill} {size}") for size in (1000, 10**6))
    raw = 10**6 * (4 * (3 + 1 + 1 + 3) + 2) / 2**20
    print(f"A million Pendulum transitions add {large - small:.1f} MiB, for {raw:.1f} MiB of data")


def plugin():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "twin.py").write_text(TWIN)
        settings = {"algo": "a2c", "steps": 600_000, "plugin": f"{folder}/twin.py"}
        pairs = [
            [train(**settings, advantage=name).train_seconds for name in ("gae", "twin")]
            for _ in range(7)
        ]
    print(f"A plugin's GAE against the built-in: {median(b / a for a, b in pairs):.2f} of the time")


def memory():
    for steps in (300_000, 3_000_000):
        print(f"a2c, {steps:,} steps: {peak_mib(f'--algo a2c --steps {steps}'):.0f} MiB")


if __name__ == "__main__":
    # Peaks come first: a child's is never below the size of the process that started it.
    parts = (memory, replay, progress, plugin, checkpoints)
    arguments.run_parts(
        arguments.parser(__doc__), {part.__name__: lambda _, part=part: part() for part in parts}
    )
