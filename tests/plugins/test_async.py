import os
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
from torch import nn

from pgzoo import Job, RunFailed, Trainer
from pgzoo.learning.optimizer import Optimizer
from pgzoo.run_folder import checkpoint
from pgzoo_plugins.optimizers.sgd import sgd
from tests.helpers import ENV_FILE, is_running, plan_for, quick, wait_until
from tests.tiny_envs import Faulty


def is_planner(pid):
    """The process that plans a run takes a few steps too, to try the environment."""
    with suppress(psutil.NoSuchProcess):
        return os.getpid() == pid or "pgzoo" in psutil.Process(pid).cmdline()
    return False


def worker_pids(folder):
    return [int(path.name) for path in Path(folder).iterdir() if not is_planner(int(path.name))]


def test_every_update_uses_its_own_gradient():
    workers = []
    for _ in range(2):
        model = nn.Linear(1, 1, bias=False)
        nn.init.zeros_(model.weight)
        optimizer = Optimizer(
            {model: 1.0}, make_rule=lambda _: sgd, max_grad_norm=0, schedule=torch.ones(())
        )
        workers.append((model, optimizer))
    shared = torch.zeros(1)
    for _, optimizer in workers:
        optimizer.own.set_(shared)
        optimizer.shared = True
    losses = [sign * model.weight.sum() for sign, (model, _) in zip((1, -1), workers, strict=True)]
    for loss, (_, optimizer), expected in zip(losses, workers, (-1, 0), strict=True):
        optimizer.minimize(loss)
        assert shared == expected


def test_workers_share_weights_moments_and_counts():
    plan = plan_for("a3c", envs=1, rollout_steps=5, steps=100)
    parent = Job(plan)
    start, shared = parent.learner.weights_sha256(), parent.share()
    for index in range(2):
        job = Job(plan)
        with job.in_worker(shared):
            assert job.learner.weights_sha256() == parent.learner.weights_sha256()
            assert Trainer(job, index, 2).advance(60).updates == 10
    assert parent.learner.weights_sha256() == job.learner.weights_sha256() != start
    state = parent.learner.named_state()
    assert state["optimizers.0.count"] == 20
    assert state["optimizers.0.rule.square"].any()


def test_workers_are_real_processes_and_meet_the_budget_exactly(tmp_path):
    (pids := tmp_path / "pids").mkdir()
    env = partial(Faulty, None, pids=pids)
    result = quick("a3c", env, workers=3, envs=1, rollout_steps=5, steps=301, eval_episodes=0)
    assert (result.steps, result.updates) == (301, 61)
    assert len(set(worker_pids(pids)) - {os.getpid()}) == 3
    assert not any(map(is_running, worker_pids(pids)))
    saved = checkpoint.read(result.run_dir / "checkpoints/latest.npz")
    assert saved["learner"]["optimizers.0.count"] > 21  # more than any one worker made


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raise", r"Worker \d: The environment .* OSError: the pump"),
        ("nan-reward", r"Worker \d: .* NaN or infinite reward at step"),
        ("stall", r"Worker \d stalled"),
        ("die", r"Worker \d was killed by SIGKILL"),
    ],
)
def test_a_failing_worker_ends_the_run_and_leaves_no_child(fault, message, tmp_path):
    (pids := tmp_path / "pids").mkdir()
    with pytest.raises(RunFailed, match=message):
        quick("a3c", partial(Faulty, fault, pids=pids), steps=1e6, worker_timeout=3)
    assert worker_pids(pids)
    assert not any(map(is_running, worker_pids(pids)))


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_nothing_outlives_the_parent(number, status, pgzoo_process, tmp_path):
    (pids := tmp_path / "pids").mkdir()
    process = pgzoo_process(
        "run", "--algo", "a3c", "--env", f"{ENV_FILE}:Faulty", "--env-arg", "fault=none",
        "--env-arg", f"pids={pids}", "--steps", "1e9", "--compile", "off", "--out", "run",
    )  # fmt: skip
    wait_until(lambda: len(worker_pids(pids)) == 2)
    family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
    # A terminal and a scheduler signal the whole group.
    (os.kill if number == signal.SIGKILL else os.killpg)(process.pid, number)
    _, errors = process.communicate(timeout=30)
    assert (process.returncode, "Traceback" in errors) == (status, False)
    assert Path("run/checkpoints/latest.npz").exists() == (number != signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, family)), 10)


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(f"""{ENV_FILE.read_text()}
import pgzoo
print("once")
gym.register("Mine-v0", entry_point="__main__:Counter")
print(pgzoo.train("a3c", "Mine-v0", steps=200).eval_return)
print(pgzoo.train("a3c", lambda: Counter(length=4), steps=200).eval_return)
""")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["once", "3.0", "4.0"], done.stderr
