"""Steps a second on the CPU and on CUDA, and which of them `--device auto` takes."""

import tempfile
import tomllib

import pgzoo
from tests.bench import report

_WIDE = {"hidden": (256, 256), "batch_size": 256}
_FROM_REPLAY = {"env": "Pendulum-v1", "steps": 4000}
_MANY = {"algo": "ppo", "env": "CartPole-v1", "envs": 4096, "steps": 2**21}
ROWS = {
    "`ppo`, CartPole": {"algo": "ppo", "env": "CartPole-v1", "steps": 50_000},
    "`ppo`, 4,096 CartPoles": _MANY,
    "The same, layers of 256": _MANY | {"hidden": (256, 256), "steps": 2**20},
    "`sac`, Pendulum": {"algo": "sac", **_FROM_REPLAY},
    "The same, layers and batches of 256": {"algo": "sac", **_FROM_REPLAY, **_WIDE},
    "`tqc`, Pendulum": {"algo": "tqc", **_FROM_REPLAY},
    "`td7`, Pendulum": {"algo": "td7", **_FROM_REPLAY},
    "`ppo`, Pong": {"algo": "ppo", "env": "ALE/Pong-v5", "steps": 8192, "preset": "auto"},
}


def measure(settings, device):
    with tempfile.TemporaryDirectory() as out:
        settings = {"preset": "none", "eval_episodes": 0} | settings
        result = pgzoo.train(**settings, device=device, out=out)
        chosen = tomllib.loads((result.run_dir / "config.toml").read_text())["device"]
    return chosen, f"{result.steps / result.train_seconds:,.0f}"


def line(name, settings):
    chosen, speed = measure(settings, "auto")
    speeds = [speed if each == chosen else measure(settings, each)[1] for each in ("cpu", "cuda")]
    report.log(f"{name}: {speeds}, auto takes {chosen}")
    return [name, *speeds, chosen]


if __name__ == "__main__":
    report.table(["Run", "cpu", "cuda", "`auto`"], [line(*row) for row in ROWS.items()])
