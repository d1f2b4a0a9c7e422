"""The tensor forms of the classic tasks, held to Gymnasium's own."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp

from pgzoo.envs.loop import LoopBatch
from pgzoo.training.env_batches import make_batch
from tests.helpers import plan_for, trainer_for
from tests.tiny_envs import Counter

# The bounds of the states to try, which reach past every wall and limit.
CASES = [
    ("CartPole-v1", {}, [2.5, 3, 0.25, 3]),
    ("CartPole-v0", {"sutton_barto_reward": True}, [2.5, 3, 0.25, 3]),
    ("Pendulum-v1", {}, [np.pi, 8]),
    ("Pendulum-v1", {"g": 3.7, "max_episode_steps": 9}, [np.pi, 8]),
    ("Acrobot-v1", {}, [np.pi, np.pi, 6, 12]),
    ("MountainCar-v0", {}, [1.2, 0.07]),
    ("MountainCarContinuous-v0", {"goal_velocity": 0.03}, [1.2, 0.07]),
]
COUNT = 501


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize(("name", "arguments", "bounds"), CASES)
def test_native_steps_starts_and_limits_are_gymnasiums(name, arguments, bounds):
    trainer = trainer_for("a2c", name, prepared=True, envs=COUNT, env_args=arguments)
    ours, theirs = trainer.envs, gym.make(name, **arguments)
    assert ours.limit == theirs.spec.max_episode_steps
    assert ours.env.observation_space == theirs.observation_space
    assert ours.env.action_space == theirs.action_space
    starts = np.array([theirs.reset(seed=seed)[0] for seed in range(COUNT)])
    assert ks_2samp(starts, ours.observation).pvalue.min() > 1e-3

    states = np.random.default_rng(0).uniform(-1, 1, (COUNT, len(bounds))) * bounds
    ours.state[""].copy_(torch.from_numpy(states))
    states = ours.state[""].double().numpy()
    rollout = trainer.collector.segment(1, uniform=True)
    actions = trainer.collector.actor.results["sent"].numpy()
    for index, (state, action) in enumerate(zip(states, actions, strict=True)):
        theirs.reset()
        theirs.unwrapped.state = state
        observation, reward, terminated, *_ = theirs.step(action)
        np.testing.assert_allclose(rollout.next_observation[0, index], observation, 1e-4, 1e-4)
        assert float(rollout.reward[0, index]) == pytest.approx(reward, abs=1e-5)
        assert rollout.terminated[0, index] == terminated


def test_evaluation_plays_gymnasiums_own():
    assert isinstance(make_batch(plan_for("a2c", "Acrobot-v1"), [0], None, scoring=True), LoopBatch)


def test_another_class_under_the_same_id_is_left_alone(monkeypatch):
    monkeypatch.setitem(
        gym.registry, "Acrobot-v1", gym.envs.registration.EnvSpec("Acrobot-v1", Counter)
    )
    assert plan_for("a2c", "Acrobot-v1").native_env is None
