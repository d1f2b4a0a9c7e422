"""These wait for the C++ compiler, so they share a few packages."""

import os
import shutil
from pathlib import Path

import pytest
from tests.runs.test_resume import Crash, crash_after

import pgzoo
from pgzoo import Compiling
from pgzoo.authoring.checks.testbed import find_host
from pgzoo.authoring.checks.whole_runs import compiled_agrees_with_eager
from pgzoo.discovery.registry import Registry
from tests.helpers import metric_rows, quick

pytestmark = [
    pytest.mark.skipif(not shutil.which(os.environ.get("CXX", "g++")), reason="no C++ compiler"),
    pytest.mark.xdist_group("compiler"),
]


@pytest.mark.parametrize("name", [part.name for part in Registry().parts("updater")])
def test_compiled_and_eager_steps_agree(name):
    registry = Registry()
    host = find_host(registry.part("updater", name), registry, compile=True)
    assert compiled_agrees_with_eager(host) == "compiled: act, update"


def test_concurrent_runs_share_the_cache_and_resume_exactly(pgzoo_process, monkeypatch):
    monkeypatch.setenv("PGZOO_CACHE_DIR", str(Path("cache").resolve()))
    flags = [
        "--algo",
        "a2c",
        "--preset",
        "none",
        "--hidden",
        "8",
        "--steps",
        "400",
        "--compile",
        "on",
    ]
    processes = [pgzoo_process("run", *flags, "--eval-episodes", 2, "--out", out) for out in "ab"]
    assert [process.communicate() and process.returncode for process in processes] == [0, 0]
    assert len(list(Path("cache").rglob("*.pt2"))) == 2
    assert metric_rows("a") == metric_rows("b")

    events = []
    with pytest.raises(Crash):
        quick(
            compile="on", out="run", checkpoint_every=0, callbacks=[events.append, crash_after(200)]
        )
    assert Compiling() not in events
    assert pgzoo.resume("run").weights_sha256 == pgzoo.resume("a").weights_sha256
    assert metric_rows("run") == metric_rows("a")


def test_a_scripts_part_learns_compiled_in_workers():
    from pgzoo.authoring.checks.tasks import Recall
    from pgzoo.discovery.registration import loading_plugin

    with loading_plugin():

        @pgzoo.register("advantage", "mine")
        def mine(rollout, value, next_value):
            target = rollout.reward + next_value * ~rollout.terminated
            return target - value, target

        result = quick(
            "a3c", Recall, advantage="mine", compile="on", steps=8000, lr=0.02, eval_episodes=30
        )
    assert result.eval_return > 0.9
