import json
import math

import pytest
import torch

import pgzoo
from pgzoo import Option, Refused
from pgzoo.discovery.registration import loading_plugin
from tests.helpers import metric_rows, notices_in, quick
from tests.training.test_resume import Crash, crash_after


@pytest.fixture
def reporting_updater():
    """Logs its own scheduled option, and the factor on its rates."""
    with loading_plugin():
        options = [Option("dial", float, 1.0, "", at_least=0, schedulable=True)]

        @pgzoo.register("updater", "reporting", options=options)
        class Reporting(pgzoo.Updater):
            def __init__(self, policy, make_optimizer, dial):
                super().__init__()
                self.dial, self.optimizer = dial, make_optimizer({policy: 0.1})

            def forward(self, batch):
                return {"dial": torch.ones(()) * self.dial, "rate": self.optimizer.schedule + 0}

        yield


def straight(share):
    return 1 - share


def curved(share):
    return (1 + math.cos(math.pi * share)) / 2


@pytest.mark.parametrize(
    ("settings", "of_option", "of_rate"),
    [
        ({}, straight, straight),
        ({"schedule": "cosine"}, curved, curved),
        ({"schedule": "cosine", "lr_schedule": "linear"}, curved, straight),
        ({"lr_schedule": "cosine"}, straight, curved),
        ({"lr_schedule": "constant", "trace": False}, straight, lambda _: 1),
    ],
)
def test_options_and_rates_follow_their_schedules(reporting_updater, settings, of_option, of_rate):
    events = []
    run = quick(
        updater="reporting",
        dial="5:1",
        steps=640,
        log_every=64,
        callbacks=events.append,
        **settings,
    )
    for row in map(json.loads, metric_rows(run.run_dir)):
        share = (row["steps"] - 64) / 640
        assert (row["dial"], row["rate"]) == pytest.approx(
            (1 + 4 * of_option(share), of_rate(share))
        )
    assert not notices_in(events)


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ppo", {"entropy": "0.5:0", "clip": "0.3:0.01", "optimizer": "muon", "hidden": (16, 16)}),
        ("td3", {"noise": "1:0", "target_noise": "0:0.4", "schedule": "cosine", "reward": "rnd"}),
        ("a2c", {"reward": ["rnd", "rnd"], "rnd_weight": "9:0", "optimizer": "adamw"}),
    ],
)
def test_a_resumed_run_is_the_unbroken_one(algo, settings):
    events = []
    whole = quick(algo, callbacks=events.append, eval_episodes=0, **settings)
    with pytest.raises(Crash):
        quick(algo, out="run", checkpoint_every=0, callbacks=crash_after(200), **settings)
    assert pgzoo.resume("run").weights_sha256 == whole.weights_sha256 and not notices_in(events)
    fixed = {
        name: str(value).partition(":")[0] if ":" in str(value) else value
        for name, value in settings.items()
    }
    assert quick(algo, **fixed).weights_sha256 != whole.weights_sha256


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--gamma 0.9:0.99", "--gamma cannot be scheduled"),
        ("--lr 0.1:0", "Rates follow --lr-schedule"),
        ("--entropy 0.1:-1", "Each end of --entropy 0.1:-1 must be a number at least 0"),
        ("--entropy 0.1:", "Each end of --entropy"),
        ("--schedule cosine --lr-schedule constant", "would have no effect"),
        ("--lr-schedule cosin", "Did you mean 'cosine'"),
        ("--optimizer sgd --adam-beta1 0.5", "--optimizer adam"),
    ],
)
def test_a_bad_schedule_is_refused_before_training(pgzoo_cli, tmp_path, flags, message):
    outcome = pgzoo_cli("run", "--algo", "a2c", *flags.split())
    assert outcome.status == 2 and message in outcome.stderr and not any(tmp_path.iterdir())


def test_target_kl_ends_a_rollouts_epochs():
    run = {"steps": 384, "lr": 0.05, "epochs": 6}
    assert quick("ppo", target_kl=1e9, **run).updates == quick("ppo", **run).updates == 108
    assert quick("ppo", target_kl=1e-6, **run).updates <= 2 * 3  # a rollout's first has no KL


def test_a_schedulable_option_must_be_a_float():
    with pytest.raises(TypeError, match="float"):
        Option("count", int, 1, "", schedulable=True)
    with pytest.raises(Refused, match="cannot be scheduled"):
        Option("count", int, 1, "").parse("1:2")
