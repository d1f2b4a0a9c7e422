import json
import os
import pickle
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import torch

from pgzoo import Refused, Rollout, load, resume
from pgzoo.learning.learner import Learner
from pgzoo.run_folder.reader import SavedRun
from tests.helpers import metric_rows, quick, wait_until

HERE = Path(__file__).parent
pytestmark = pytest.mark.xdist_group("ranks")


@contextmanager
def torchrun(*arguments, cwd="."):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    with subprocess.Popen(
        [sys.executable, "-P", HERE / "torchrun.py", "--nproc-per-node", "2", *arguments],
        env=os.environ | {"GLOO_SOCKET_IFNAME": loopback, "PYTHONPATH": str(HERE.parents[1])},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=cwd,
    ) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in psutil.Process(process.pid).children(recursive=True):
                    each.kill()
            process.kill()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("ranks")
    with torchrun("-m", "tests.parallel.on_each_rank", cwd=path) as process:
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 0, errors
    return path


@pytest.fixture(scope="module")
def ranks(folder):
    return [pickle.loads((folder / f"rank-{rank}.pickle").read_bytes()) for rank in range(2)]


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("segments", 128),
        ("episodes", 700),
        ("uneven minibatches", 901),
        ("replay", 400),
        ("own baselines", 1500),
    ],
)
def test_ranks_see_other_experience_and_keep_the_same_weights_and_scaling(ranks, name, steps):
    first, second = (rank[name] for rank in ranks)
    assert not torch.equal(first["batch"][0], second["batch"][0])
    assert first["result"] == second["result"]
    assert first["weights"] == second["weights"] == first["result"].weights_sha256
    assert first["reward totals"] == second["reward totals"]
    assert first["reward totals"][1] == pytest.approx(first["result"].steps, rel=1 / 5)  # by blocks
    assert steps <= first["result"].steps <= steps + 1  # a last odd step is taken by both


@pytest.mark.parametrize(("name", "axis"), [("segments", 1), ("episodes", 0)])
def test_the_update_is_that_of_one_process_on_the_joined_batch(folder, ranks, name, axis):
    first, second = (rank[name] for rank in ranks)
    learner = Learner(SavedRun(folder / name, "eval").plan({}))
    learner.load_named_state(first["before"])
    learner.reward_scaler.factor.copy_(first["reward_factor"])
    pairs = zip(first["batch"], second["batch"], strict=True)
    learner(Rollout(*(torch.cat(pair, axis) for pair in pairs)))

    def step(state):
        names = [name for name, _ in learner.named_parameters()]
        return torch.cat([(state[name] - first["before"][name]).flatten() for name in names])

    expected = step(learner.named_state())
    assert expected.norm() > 1e-4
    assert (step(first["after"]) - expected).norm() < 1e-3 * expected.norm()


def test_what_each_rank_learned_alone_survives_a_resume(folder, ranks):
    assert ranks[0]["resumed"].weights_sha256 == ranks[0]["own baselines"]["weights"]
    assert metric_rows(folder / "broken") == metric_rows(folder / "own baselines")


def test_every_rank_hears_why_a_run_was_refused(ranks):
    for rank in ranks:
        assert "Use --runner distributed" in rank["async"]
        assert "weights that no other process changes" in rank["trpo"]


def test_one_process_loads_the_run_and_is_told_how_to_resume_it(folder, ranks):
    assert load(folder / "segments").act([0, 0, 0, 0]) in (0, 1)
    with pytest.raises(Refused, match="torchrun --nproc-per-node 2 -m pgzoo"):
        resume(folder / "segments", 500)


def test_two_ranks_solve_cartpole_although_one_is_killed():
    half_of_the_preset = ["--envs", "32", "--batch-size", "256"]
    flags = ["--algo", "ppo", *half_of_the_preset, "--stop-at", "475", "--out", "run"]
    with torchrun("-m", "pgzoo", "run", *flags, "--checkpoint-every", "0.1") as process:
        wait_until(Path("run/checkpoints/latest.npz").exists)
        children = psutil.Process(process.pid).children()
        next(each for each in children if each.environ()["RANK"] == "1").send_signal(signal.SIGKILL)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode
    assert "The last checkpoint is intact" in errors
    assert not Path("run/result.json").exists()
    with torchrun("-m", "pgzoo", "resume", "run", "--json") as process:
        output, errors = process.communicate(timeout=120)
    assert "Resuming from step" in errors
    assert "inexact" not in errors
    assert json.loads(output)["eval_return"] >= 475


def test_a_death_in_the_middle_of_a_send_is_noticed_and_the_survivor_ends():
    with torchrun("-m", "tests.parallel.dies_in_mid_send") as process:
        output, errors = process.communicate(timeout=60)
    assert output == "noticed\n"
    assert "forcefully" not in errors  # torchrun's word for killing a rank that outstays SIGTERM


@pytest.mark.parametrize("algo", ["a2c", "ddpg"])
def test_one_rank_needs_no_torchrun_and_learns_as_the_sync_runner_does(algo):
    assert quick(algo, runner="distributed").weights_sha256 == quick(algo).weights_sha256


def test_a_study_refuses_to_run_once_on_each_rank(pgzoo_cli, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    monkeypatch.setenv("WORLD_SIZE", "2")
    outcome = pgzoo_cli("compare", "--algo", "a2c")
    assert (outcome.status, "without it" in outcome.stderr) == (2, True)
