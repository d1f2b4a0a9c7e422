import json
import shutil
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from pgzoo import Metrics, Refused, resume
from pgzoo.run_folder import checkpoint
from tests.helpers import CONTINUOUS_ONLY, ENV_FILE, SYNC_RECIPES, metric_rows, quick, wait_until
from tests.tiny_envs import Counter


class Crash(BaseException):
    pass


def crash_after(steps):
    def callback(event):
        if isinstance(event, Metrics) and event.row["steps"] > steps:
            raise Crash

    return callback


def settings_for(algo, family):
    continuous = algo in CONTINUOUS_ONLY
    env = {
        "classic": {
            "env": "Pendulum-v1" if continuous else "CartPole-v1",
            "envs": 2 if continuous else 8,
        },
        "box2d": {"env": "LunarLander-v3", "env_args": {"continuous": continuous}, "envs": 2},
        "mujoco": {"env": "Hopper-v5", "envs": 2},
    }[family]
    return {"algo": algo, "steps": 1500, "log_every": 150, **env}


@pytest.mark.parametrize(
    ("algo", "family", "parts"),
    [
        *((algo, "classic", {}) for algo in SYNC_RECIPES),
        *((algo, "box2d", {}) for algo in ("reinforce", "a2c", "ddpg", "dqn")),
        *((algo, "mujoco", {}) for algo in ("spg", "ppo", "sac")),
        ("dqn", "classic", {"feed": "prioritised-replay", "n_step": 3, "buffer_size": 500}),
        ("reinforce", "classic", {"baseline": "group"}),
        ("ppo", "classic", {"network": "lstm", "lstm_size": 8, "lstm_horizon": 4}),
        ("ppo", "classic", {"env": "Taxi-v4", "network": "lstm", "lstm_horizon": 4}),
    ],
)
def test_a_crashed_run_resumes_bit_for_bit(algo, family, parts, capsys):
    if family == "box2d":
        pytest.importorskip("Box2D", reason="`make box2d` builds it")
    settings = settings_for(algo, family) | parts
    unbroken = quick(**settings)
    with pytest.raises(Crash):
        quick(**settings, out="run", checkpoint_every=0, callbacks=crash_after(850))
    assert 0 < checkpoint.read(Path("run/checkpoints/latest.npz"))["tally"]["steps"] < 1500
    resumed = resume("run")
    assert (resumed.weights_sha256, resumed.eval_returns) == (
        unbroken.weights_sha256,
        unbroken.eval_returns,
    )
    assert metric_rows("run") == metric_rows(unbroken.run_dir)
    # Box2D's world may carry something between episodes, and cannot be read to find out.
    errors = capsys.readouterr().err
    assert (
        "cannot be compared" in errors
        if "LunarLander" in str(unbroken.env) or "Bipedal" in str(unbroken.env)
        else "inexact" not in errors
    )


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGKILL, -9)]
)
def test_a_signalled_run_resumes_bit_for_bit(number, status, pgzoo_process, pgzoo_cli):
    flags = [
        "run",
        "--algo",
        "a2c",
        "--preset",
        "none",
        "--steps",
        "1e6",
        "--checkpoint-every",
        "0.1",
        "--json",
    ]
    process = pgzoo_process(*flags, "--out", "run")
    wait_until(Path("run/checkpoints/latest.npz").exists)
    process.send_signal(number)
    output, errors = process.communicate(timeout=30)
    assert process.returncode == status
    if number != signal.SIGKILL:
        assert json.loads(output)["interrupted"]
        assert "pgzoo resume run" in errors
    unbroken = pgzoo_cli(*flags).json
    assert pgzoo_cli("resume", "run", "--json").json["weights_sha256"] == unbroken["weights_sha256"]
    assert metric_rows("run") == metric_rows(unbroken["run_dir"])


def test_a_run_with_no_checkpoint_resumes_from_its_start():
    with pytest.raises(Crash):
        quick(out="run", callbacks=crash_after(100))
    unbroken = quick()
    assert resume("run").weights_sha256 == unbroken.weights_sha256
    assert metric_rows("run") == metric_rows(unbroken.run_dir)


@pytest.mark.parametrize("algo", ["a2c", "ddpg"])
def test_half_a_run_extended_equals_the_whole(algo):
    half, whole = (quick(algo, steps=steps, lr_schedule="constant") for steps in (320, 640))
    assert resume(half.run_dir).weights_sha256 == half.weights_sha256
    assert resume(half.run_dir, steps=640).weights_sha256 == whole.weights_sha256
    with pytest.raises(Refused, match="already taken 640"):
        resume(half.run_dir, steps=100)


def test_more_steps_carry_on_past_an_early_stop():
    quick("a2c", Counter, stop_at=3, steps=1000, out="run")
    assert resume("run", env=Counter).steps < 1000
    assert resume("run", 1200, env=Counter).steps == 1200


def test_an_async_run_loses_no_state_and_says_that_it_is_inexact(capsys):
    first = quick("ddpg", runner="async", steps=400, out="run")
    before = checkpoint.read(Path("run/checkpoints/latest.npz"))
    assert resume("run").weights_sha256 == first.weights_sha256
    assert resume("run", 600).updates == first.updates + 50
    assert "inexact: workers interleave" in capsys.readouterr().err
    after = checkpoint.read(Path("run/checkpoints/latest.npz"))
    for old, new in zip(before["trainers"], after["trainers"], strict=True):
        for name in ("observation", "records"):
            assert np.array_equal(new["feed"][name][:200], old["feed"][name])


class Unrepeatable(Counter):
    def observe(self):
        return np.random.default_rng().random(1, np.float32)


class UnrepeatableReward(Counter):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, np.random.default_rng().random(), *rest


@pytest.mark.parametrize("kind", [Unrepeatable, UnrepeatableReward])
def test_an_environment_that_does_not_replay_is_reported(kind, capsys):
    env = partial(kind, length=7)
    assert resume(quick("a2c", env).run_dir, 800, env=env).steps == 800
    assert "inexact: 8 of the environments did not replay" in capsys.readouterr().err


def test_two_writers_cannot_share_a_run():
    def intrude(event):
        with pytest.raises(Refused, match="Another process is writing"):
            resume("run")

    quick(out="run", steps=64, callbacks=intrude)


def test_a_moved_run_resumes():
    shutil.move(quick().run_dir, "else where")
    assert resume("else where", 500).steps == 500


@pytest.mark.parametrize(
    "change", [{"env": "CartPole-v0"}, {"env_args": "sutton_barto_reward=TRUE"}]
)
@pytest.mark.filterwarnings("ignore:.*out of date")
def test_a_run_cannot_change_its_task(change):
    with pytest.raises(Refused, match="This run was trained with env"):
        resume(quick().run_dir, 800, **change)


def test_an_environments_file_may_move():
    quick(env=f"{ENV_FILE}:Counter", out="run")
    shutil.copy(ENV_FILE, ENV_FILE.name)
    assert resume("run", 500, env=f"{ENV_FILE.name}:Counter").steps == 500


def test_an_ended_run_with_no_checkpoints_keeps_its_metrics():
    rows = metric_rows(quick(out="run").run_dir)
    shutil.rmtree("run/checkpoints")
    with pytest.raises(Refused, match="its checkpoints are gone"):
        resume("run")
    assert metric_rows("run") == rows
