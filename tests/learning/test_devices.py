from functools import partial

import pytest
import torch

from pgzoo import Notice, Refused, load, resume, train
from pgzoo.learning.learner import Learner
from pgzoo.runs.hardware import suitable_device
from tests.helpers import SYNC_RECIPES, plan_for, quick

GPUS = [
    pytest.param(
        name,
        marks=pytest.mark.skipif(
            not torch.get_device_module(name).is_available(), reason=f"no {name} device"
        ),
    )
    for name in ("cuda", "mps")
]
WIDE = {"hidden": (256, 256), "batch_size": 256}


@pytest.fixture
def gpu_is(monkeypatch):
    return lambda there: monkeypatch.setattr(torch.cuda, "is_available", lambda: there)


@pytest.mark.parametrize(
    ("there", "settings", "device"),
    [
        (True, {}, "cpu"),
        (True, WIDE, "cuda"),
        (True, WIDE | {"runner": "async"}, "cpu"),
        (True, WIDE | {"compile": "on"}, "cpu"),
        (False, WIDE, "cpu"),
    ],
)
def test_auto_takes_a_gpu_only_for_a_large_update(gpu_is, there, settings, device):
    gpu_is(there)
    plan = plan_for("sac", **settings)
    assert suitable_device(plan, Learner(plan), plan.options["batch_size"]) == device


@pytest.mark.parametrize("command", ["run", "compare"])
def test_a_missing_device_is_refused_and_leaves_nothing(command, gpu_is, pgzoo_cli, tmp_path):
    gpu_is(False)
    outcome = pgzoo_cli(command, "--algo", "a2c", "--device", "cuda")
    assert outcome.status == 2
    assert "Cannot train on cuda" in outcome.stderr
    assert not list(tmp_path.iterdir())


def test_a_gpus_run_opens_and_goes_on_without_one(gpu_is):
    gpu_is(False)
    config = quick(out="run").run_dir / "config.toml"
    config.write_text(config.read_text().replace('device = "cpu"', 'device = "cuda"'))
    assert load("run").act([0, 0, 0, 0]) in (0, 1)
    with pytest.raises(Refused, match="Use --device cpu"):
        resume("run", 500)
    assert resume("run", 500, device="cpu").steps == 500


@pytest.mark.parametrize("device", GPUS)
def test_moved_weights_are_still_views_of_their_optimizers(device):
    learner = Learner(plan_for("sac")).move_to(device)
    for optimizer in learner.optimizers:
        optimizer.weights.fill_(3)
        assert all(each.device.type == device and (each == 3).all() for each in optimizer.trained)


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize("algo", SYNC_RECIPES)
def test_a_gpus_traced_run_is_its_plain_run(device, algo):
    events = []
    run = partial(quick, algo, envs=2, steps=800, device=device, callbacks=events.append)
    assert run().weights_sha256 == run(trace=False).weights_sha256
    assert not [event for event in events if isinstance(event, Notice)]


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_a_checkpoint_moves_between_devices(device, algo):
    first = quick(algo, device=device, out="run")
    assert resume("run", device="cpu").weights_sha256 == first.weights_sha256
    second = resume("run", 800, device="cpu")
    assert resume("run", device=device).weights_sha256 == second.weights_sha256
    assert resume("run", 1200, device=device).updates > second.updates > first.updates


@pytest.mark.parametrize("device", GPUS)
def test_a_gpu_solves_cartpole(device):
    assert train("ppo", device=device).eval_return >= 475
