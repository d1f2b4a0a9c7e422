"""Iterations that are repeated without their Python leave the same bits as those with it."""

import pytest

from pgzoo.training import epoch_loop, trainer
from pgzoo.training.cycle import Cycle
from tests.helpers import metric_rows, quick

RUNS = {
    "a2c": {"envs": 3, "rollout_steps": 2, "entropy": "0.1:0", "steps": 3001},
    "actor-critic": {"envs": 2, "steps": 9000, "lr": 0.01, "stop_at": 28},
    "td3": {"steps": 1200, "policy_delay": 3, "updates_per_step": 0.5},
    "dqn": {"envs": 3, "n_step": 2, "steps": 2500, "buffer_size": 700},
    "sac": {"envs": 2, "steps": 800, "updates_per_step": 1},
}


@pytest.mark.parametrize("algo", RUNS)
@pytest.mark.parametrize("how", [{}, {"native_envs": False}, {"compile": "off"}], ids=str)
def test_a_run_is_the_same_with_and_without(algo, how, monkeypatch):
    settings, repeats, repeat = RUNS[algo] | how | {"log_every": 211}, [], Cycle.repeat
    monkeypatch.setattr(trainer, "_SLOWEST_REPEATED", 99)
    monkeypatch.setattr(Cycle, "repeat", lambda *a: repeats.append(repeat(*a)) or repeats[-1])
    repeated = quick(algo, **settings)
    assert sum(each[0] for each in repeats if each) > repeated.steps / 4
    monkeypatch.setattr(trainer, "_LONGEST_CYCLE", 0)
    plain = quick(algo, **settings)
    assert (repeated.weights_sha256, repeated.steps) == (plain.weights_sha256, plain.steps)
    assert metric_rows(repeated.run_dir) == metric_rows(plain.run_dir)


@pytest.mark.parametrize("settings", [{}, {"target_kl": 1e-4}, {"network": "lstm"}], ids=str)
def test_epochs_are_the_same_with_and_without(settings, monkeypatch):
    repeated = quick("ppo", steps=1500, **settings)
    monkeypatch.setattr(epoch_loop, "_SETTLED_AFTER", 0)
    plain = quick("ppo", steps=1500, **settings)
    assert (repeated.weights_sha256, repeated.updates) == (plain.weights_sha256, plain.updates)
