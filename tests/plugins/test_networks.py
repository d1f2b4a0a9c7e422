import pytest
import torch

import pgzoo
from pgzoo import Refused
from tests.helpers import plan_for, quick, trainer_for
from tests.tiny_envs import Catch, Corridor

REMEMBERING = {"steps": 12_000, "envs": 16, "hidden": 32, "eval_episodes": 100}
PPO = {"rollout_steps": 24, "batch_size": 128, "epochs": 4}


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ppo", PPO | {"lr": 0.01}),
        ("trpo", PPO | {"max_kl": 0.05}),
        ("a3c", {"rollout_steps": 12, "lr": 0.01, "steps": 24_000}),
        ("reinforce-baseline", {"lr": 0.01}),
    ],
)
def test_lstm_solves_a_memory_task(algo, settings):
    result = quick(algo, Corridor, network="lstm", lstm_size=16, **REMEMBERING | settings)
    assert result.eval_return == 1

    agent, env = pgzoo.load(result.run_dir), Corridor()
    for seed in range(6):
        agent.reset()
        (observation, _), over = env.reset(seed=seed), False
        while not over:
            observation, reward, over, *_ = env.step(agent.act(observation))
        assert reward == 1


def test_mlp_cannot():
    assert quick("ppo", Corridor, lr=0.01, **REMEMBERING | PPO).eval_return < 0.7


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ppo", PPO | {"steps": 10_000, "envs": 16, "lr": 3e-3}),
        (
            "dqn",
            {"steps": 4000, "batch_size": 32, "lr": 3e-3, "sync_every": 20, "epsilon_steps": 2000},
        ),
    ],
)
def test_cnn_is_chosen_for_images_and_solves_a_pixel_task(algo, settings):
    result = quick(algo, Catch, hidden=(), embedding=32, eval_episodes=50, **settings)
    assert (result.parts["network"], result.eval_return) == ("cnn", 1)


@pytest.mark.parametrize(
    ("algo", "network", "message"),
    [("a2c", "cnn", "needs an image in the observation"), ("dqn", "lstm", "needs fresh rollouts")],
)
def test_a_network_that_does_not_fit_is_refused(algo, network, message):
    with pytest.raises(Refused, match=message):
        plan_for(algo, network=network)


def test_a_long_rollouts_pixels_give_the_same_features_in_blocks(monkeypatch):
    trainer = trainer_for("ppo", Catch, envs=3)
    raw = trainer.collector.segment(7)
    with torch.no_grad():
        whole = trainer.learner.prepare(raw)
        monkeypatch.setattr("pgzoo.learning.learner._BLOCK", 600)
        in_blocks = trainer.learner.prepare(raw)
    torch.testing.assert_close(in_blocks.tensors(), whole.tensors())
