"""Simulators that deadlock, hang or crash, and terminals that close."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import pgzoo
from pgzoo.base import limits
from tests.helpers import ENV_FILE, is_running, wait_until

FAULTY = ["--env", f"{ENV_FILE}:Faulty", "--env-arg", "pids=.", "--envs", "1"]


def stuck_processes():
    return [int(path.name) for path in Path().glob("[0-9]*")]


@pytest.mark.parametrize("algo", ["a2c", "a3c"])
def test_a_deadlock_in_c_ends_on_a_second_signal_and_leaves_no_orphan(pgzoo_process, algo):
    process = pgzoo_process("run", "--algo", algo, *FAULTY, "--env-arg", "fault=deadlock")
    wait_until(Path("deadlocked").exists)
    stuck = stuck_processes()
    for _ in range(2):
        process.send_signal(signal.SIGTERM)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
    assert process.wait(20)
    wait_until(lambda: not any(map(is_running, stuck)), 10)


def test_a_deadlocked_worker_does_not_outlive_a_killed_parent(pgzoo_process):
    process = pgzoo_process("run", "--algo", "a3c", *FAULTY, "--env-arg", "fault=deadlock")
    wait_until(Path("deadlocked").exists)
    stuck = stuck_processes()
    process.kill()
    wait_until(lambda: not any(map(is_running, stuck)), 10)


def test_a_hung_run_of_a_study_fails_by_itself(monkeypatch):
    monkeypatch.setattr("pgzoo.studies.report.figures.draw_figures", lambda findings: {})
    env = {"env": f"{ENV_FILE}:Faulty", "env_args": ["fault=deadlock"], "envs": 1, "trace": False}
    findings = pgzoo.compare("a2c", **env, seeds=1, stall_timeout=3)
    assert "stalled" in findings.failures[0] and "--stall-timeout" in findings.failures[0]


def test_a_segfault_shows_its_line(pgzoo_process):
    process = pgzoo_process("run", "--algo", "a2c", *FAULTY, "--env-arg", "fault=segfault")
    errors = process.communicate()[1]
    assert "Segmentation fault" in errors and "tiny_envs.py" in errors


def test_a_closed_terminal_saves_the_run(pgzoo_process):
    process = pgzoo_process(
        "run", "--algo", "a2c", "--steps", "1e9", "--log-every", 99, "--out", "run", "--json"
    )
    wait_until(
        lambda: Path("run/metrics.jsonl").exists() and Path("run/metrics.jsonl").stat().st_size
    )
    process.send_signal(signal.SIGHUP)
    assert json.loads(process.communicate()[0])["interrupted"] and process.returncode == 129
    assert Path("run/checkpoints/latest.npz").exists()


@pytest.mark.parametrize("start", ["forkserver", "spawn"])
def test_workers_start_whatever_the_import_order_and_the_files_nearby(start):
    Path("random.py").write_text("raise SystemExit('the wrong random')")
    script = Path("elsewhere/train.py")
    script.parent.mkdir()
    script.write_text(
        "import gymnasium, torch, multiprocessing\n"
        f"multiprocessing.get_all_start_methods = lambda: [{start!r}]\n"
        "import pgzoo\n"
        "print(pgzoo.train('a3c', steps=300, eval_episodes=0).steps)"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "300\n"


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/jobs/7",
            {"jobs/7/memory.max": "max", "jobs/memory.max": "1024", "cpu.max": "50 100"},
        ),
        (
            "4:memory:/a\n3:cpu,cpuacct:/",
            {
                "memory/a/memory.limit_in_bytes": "1024",
                "cpu/cpu.cfs_quota_us": "9",
                "cpu/cpu.cfs_period_us": "10",
            },
        ),
    ],
)
def test_a_containers_limits_count(monkeypatch, own, files):
    for name, text in (files | {"own": own}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    monkeypatch.setattr(limits, "_CGROUPS", Path())
    monkeypatch.setattr(limits, "_OWN_GROUPS", Path("own"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert limits.usable_cores() == 1
    with pytest.raises(pgzoo.Refused, match="this container"):
        limits.require_memory(2048, "It", "--size")
