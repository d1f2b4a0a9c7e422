import json
import random
import signal
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import pgzoo
from pgzoo import Finished, Metrics, Refused, RunFailed, Started, StopTraining
from pgzoo.run_folder import checkpoint
from tests.helpers import SYNC_RECIPES, metric_rows, quick
from tests.tiny_envs import Counter, Faulty


@pytest.mark.parametrize("algo", SYNC_RECIPES)
def test_the_same_seed_gives_the_same_weights_traced_or_not(algo):
    for runs in (
        [{"compile": "off"}, {"trace": False}, {"compile": "off", "seed": 1}],
        [{}, {}, {"seed": 1}],
    ):
        first, again, other = (quick(algo, envs=2, steps=900, **settings) for settings in runs)
        assert first.weights_sha256 == again.weights_sha256 != other.weights_sha256
        assert metric_rows(first.run_dir) == metric_rows(again.run_dir)


def test_evaluation_logging_and_callbacks_leave_training_unchanged():
    def draws(event):
        torch.rand(1), np.random.rand(), random.random()

    plain = quick()
    watched = quick(eval_every=100, log_every=7, checkpoint_every=0, callbacks=draws)
    assert watched.weights_sha256 == plain.weights_sha256
    metrics = pd.read_json(watched.run_dir / "metrics.jsonl", lines=True)
    best = checkpoint.read(watched.run_dir / "checkpoints/best.npz")
    assert metrics.eval_return.count() == 4
    assert best["eval_return"] == metrics.eval_return.max()
    assert pgzoo.evaluate(watched.run_dir, 2, checkpoint="best").eval_return == best["eval_return"]
    assert {
        "return",
        "policy_loss",
        "value_loss",
        "entropy",
        "kl",
        "explained_variance",
        "grad_norm",
    } < set(metrics)


def test_the_callers_random_streams_and_threads_are_left_alone():
    before = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    quick(threads=2)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert np.array_equal(np.random.get_state()[1], before[1])
    assert (random.getstate(), torch.get_num_threads()) == (before[2], 1)


def test_it_trains_off_the_main_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(quick()))
    thread.start()
    thread.join()
    assert results[0].steps == 400


def test_stop_at_waits_for_a_hundred_episodes():
    result = quick("a2c", Counter, envs=1, rollout_steps=3, steps=1000, stop_at=3)
    assert (result.stopped_early, result.steps) == (True, 300)
    assert not quick("a2c", Counter, envs=1, stop_at=3.1).stopped_early


def test_a_callback_sees_every_event_and_can_stop_the_run():
    events = []

    def callback(event):
        events.append(event)
        if isinstance(event, Metrics):
            raise StopTraining

    result = quick(callbacks=[callback], steps=10_000)
    assert result.stopped_early and result.steps < 200
    assert isinstance(events[0], Started)
    assert events[-1] == Finished(result)
    assert [e.row for e in events if isinstance(e, Metrics)] == list(
        map(json.loads, metric_rows(result.run_dir))
    )


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("nan-reward", "'Faulty' returned a NaN or infinite reward at step 40"),
        ("inf-reward", "NaN or infinite reward at step 40"),
        ("nan-observation", "NaN or infinite observation at step 40"),
        ("raise", r"failed at step 40: OSError: the pump .* \(tiny_envs.py, line \d+\)"),
        ("exit", "failed at step 40: SystemExit"),
        ("wrong-shape", "observation has 3 values"),
        ("old-api", "must return observation, reward, terminated, truncated, info"),
    ],
)
def test_a_fault_in_the_last_step_is_named_and_the_last_good_checkpoint_stays(fault, message):
    with pytest.raises(RunFailed, match=message):
        quick("a2c", partial(Faulty, fault, at=40), envs=1, steps=40, checkpoint_every=0, out="run")
    assert checkpoint.read(Path("run/checkpoints/latest.npz"))["tally"]["steps"] == 32


def test_a_nan_gradient_is_named():
    with pytest.raises(
        RunFailed, match=r"updater 'pg' got a NaN or infinite gradient in update \d+, at step"
    ):
        quick(optimizer="sgd", critic_lr=1e12, max_grad_norm=0)


def test_weights_that_overflow_in_the_last_update_are_not_saved():
    with pytest.raises(RunFailed, match="made the weights NaN or infinite"):
        quick(steps=64, optimizer="rmsprop", lr=3e38, out="run")
    assert not Path("run/checkpoints/latest.npz").exists()


def test_an_existing_run_is_never_overwritten():
    rows = metric_rows(quick(out="run").run_dir)
    with pytest.raises(Refused, match=r"already exists.*pgzoo resume"):
        quick(out="run", seed=1)
    assert metric_rows("run") == rows
    assert quick().run_dir != quick().run_dir


def test_tensorboard_gets_the_metrics():
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    result = quick(logger="tensorboard")
    events = EventAccumulator(str(result.run_dir / "tensorboard")).Reload()
    assert [point.step for point in events.Scalars("entropy")] == [
        json.loads(row)["steps"] for row in metric_rows(result.run_dir)
    ]


def test_a_signal_drops_a_long_periodic_evaluation_and_saves(monkeypatch):
    class Endless(Counter):
        taken = 0

        def step(self, action):
            Endless.taken += 1
            if Endless.taken == 100:
                signal.raise_signal(signal.SIGINT)
            return super().step(action)

    monkeypatch.setattr("pgzoo.parallel.signals.GRACE_SECONDS", 2)
    sizes = {"envs": 1, "rollout_steps": 5, "eval_every": 40, "episode_cap": 10**7}
    with pytest.raises(KeyboardInterrupt):
        quick("a2c", partial(Endless, length=-1), out="run", **sizes)
    assert checkpoint.read(Path("run/checkpoints/latest.npz"))["tally"]["steps"] == 40
