from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from pgzoo import Notice, Refused, load, resume, train
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.training.hardware import suitable_device
from tests.batched_envs import OnTorch, Puck, TensorDoors, TensorStamped
from tests.helpers import FROM_REPLAY, SYNC_RECIPES, plan_for, quick, trainer_for
from tests.tiny_envs import Catch, Corridor, Doors, Spaced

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
NESTED = partial(
    Spaced,
    Dict(image=Box(0, 255, (40, 40, 3), np.uint8), speed=Box(-1, 1, (3,)), gear=Discrete(3)),
    Dict(turn=Box(-1, 1, (2,), np.float32), buttons=MultiDiscrete([2, 3])),
)
MIXES = {name: {"algo": name} for name in SYNC_RECIPES} | {
    "continuous ppo": {"algo": "ppo", "env": "Pendulum-v1"},
    "cnn": {"algo": "ppo", "env": Catch},
    "cnn from replay": {"algo": "dqn", "env": Catch},
    "lstm": {"algo": "ppo", "env": Corridor, "network": "lstm"},
    "masks": {"algo": "a2c", "env": Doors},
    "nested spaces": {"algo": "a2c", "env": NESTED},
    "prioritised": {"algo": "td3", "feed": "prioritised-replay", "n_step": 3},
    "vtrace": {"algo": "a2c", "advantage": "vtrace"},
    "mean baseline": {"algo": "reinforce", "baseline": "mean"},
    "group baseline": {"algo": "reinforce", "baseline": "group"},
    "rnd": {"algo": "ppo", "reward": "rnd"},
    "muon": {"algo": "ppo", "optimizer": "muon"},
}
SIMULATOR = partial(OnTorch, device="cuda")
ON_THE_GPU = {
    "cartpole": {"algo": "a2c"},
    "acrobot": {"algo": "pqn", "env": "Acrobot-v1"},
    "episodes": {"algo": "reinforce", "env": TensorStamped},
    "masks": {"algo": "a2c", "env": TensorDoors},
    "puck": {"algo": "ppo", "env": Puck},
    "replay": {"algo": "sac", "env": "Pendulum-v1", "updates_per_step": 0.01},
    "simulator": {"algo": "ppo", "env": SIMULATOR},
}


@pytest.fixture
def gpu_is(monkeypatch):
    return lambda there: monkeypatch.setattr(torch.cuda, "is_available", lambda: there)


@pytest.mark.parametrize(
    ("there", "settings", "device"),
    [
        (True, {}, "cpu"),
        (True, WIDE, "cuda"),
        (True, WIDE | {"updates_per_step": 0.01}, "cpu"),
        (True, WIDE | {"runner": "async"}, "cpu"),
        (True, WIDE | {"compile": "on"}, "cpu"),
        (False, WIDE, "cpu"),
    ],
)
def test_auto_takes_a_gpu_only_for_a_large_update(gpu_is, there, settings, device):
    gpu_is(there)
    plan = plan_for("sac", **settings)
    assert suitable_device(plan, Learner(plan), Assembly(plan).part("feed")) == device


@pytest.mark.parametrize("command", ["run", "compare"])
def test_a_missing_device_is_refused_and_leaves_nothing(command, gpu_is, pgzoo_cli, tmp_path):
    gpu_is(False)
    outcome = pgzoo_cli(command, "--algo", "a2c", "--device", "cuda")
    assert outcome.status == 2
    assert "Cannot train on cuda" in outcome.stderr
    assert not list(tmp_path.iterdir())


def test_a_replay_that_does_not_fit_the_gpu_is_refused(gpu_is, monkeypatch):
    gpu_is(True)
    small = SimpleNamespace(total_memory=2**10)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda: small)
    with pytest.raises(Refused, match=r"the GPU has .* Lower --buffer-size"):
        quick("sac", device="cuda")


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
@pytest.mark.parametrize("mix", MIXES)
def test_a_gpus_traced_run_is_its_plain_run(device, mix):
    events = []
    run = partial(quick, **MIXES[mix], envs=2, steps=800, device=device, callbacks=events.append)
    assert run().weights_sha256 == run(trace=False).weights_sha256
    assert not [event for event in events if isinstance(event, Notice)]


@pytest.mark.parametrize("device", GPUS[:1])
@pytest.mark.parametrize("mix", ["a2c", "cnn", "lstm", "sac", "td3", "dqn"])
def test_every_update_and_action_replays_a_cuda_graph(device, mix, monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: replays.append(replay(g)))
    result = quick(**MIXES[mix], envs=1, steps=480, device=device)
    assert len(replays) >= result.updates + result.steps - 100 * (mix in FROM_REPLAY)


@pytest.mark.parametrize("device", GPUS)
@pytest.mark.parametrize("mix", ["cnn", "lstm", "sac", "cnn from replay"])
def test_a_gpus_resumed_run_is_its_unbroken_run(device, mix):
    run = partial(quick, **MIXES[mix], envs=2, lr_schedule="constant", device=device)
    resumed = resume(run(steps=320).run_dir, 640, env=MIXES[mix].get("env"))
    assert resumed.weights_sha256 == run(steps=640).weights_sha256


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


@pytest.mark.parametrize("device", GPUS)
def test_a_gpus_run_leaves_torchs_settings_and_generator_as_they_were(device):
    def settings():
        precision = torch.backends.cudnn.conv.fp32_precision
        generator = torch.get_device_module(device).get_rng_state().tolist()
        return precision, torch.get_deterministic_debug_mode(), generator

    before = settings()
    quick(device=device)
    assert settings() == before


@pytest.mark.parametrize("device", GPUS[:1])
@pytest.mark.parametrize("mix", ON_THE_GPU)
def test_with_environments_on_the_gpu_a_run_repeats(device, mix):
    events = []
    settings = ON_THE_GPU[mix] | {"envs": 256, "steps": 8192, "device": device}
    run = partial(quick, **settings, callbacks=events.append)
    first = run()
    assert first.updates and first.weights_sha256 == run().weights_sha256
    assert not [event for event in events if isinstance(event, Notice)]


@pytest.mark.parametrize("device", GPUS[:1])
@pytest.mark.parametrize("env", [TensorStamped, SIMULATOR])
def test_on_the_gpu_each_episode_ends_with_its_own_last_observation(device, env):
    rollout = trainer_for("a2c", env, envs=256, device=device).collector.segment(8)
    before, after = rollout.observation, rollout.next_observation
    assert after.is_cuda and torch.equal(before[..., :2], after[..., :2])
    assert torch.equal(after[..., 2] == after[..., 1], rollout.terminated | rollout.truncated)


@pytest.mark.parametrize("device", GPUS[:1])
def test_a_tensor_environment_on_the_gpu_is_learned_and_resumed(device):
    settings = {"envs": 256, "device": device, "lr_schedule": "constant", "rollout_steps": 16}
    run = partial(train, "ppo", Puck, **settings, batch_size=1024)
    whole = run(steps=40 * 4096)
    assert whole.eval_return > -6
    halved = resume(run(steps=20 * 4096).run_dir, 40 * 4096, env=Puck)
    assert halved.weights_sha256 == whole.weights_sha256
