import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

from pgzoo import Spaces, Started
from pgzoo.learning.encoder import ObservationEncoder
from pgzoo.learning.learner import Learner
from pgzoo.learning.robust_encoder import RobustEncoder
from pgzoo.training.evaluation import Scorer
from tests.helpers import quick, trainer_for
from tests.tiny_envs import Boiler, Spaced


@pytest.mark.parametrize(("centre", "spread"), [(1000, 1), (0, 1e-9), (3e8, 1e7)])
@pytest.mark.parametrize("kind", [ObservationEncoder, RobustEncoder])
def test_running_statistics_standardise_any_units(kind, centre, spread):
    encoder = kind(Spaces(Box(-np.inf, np.inf, (2,)), Discrete(2)).observations, True)
    rows = np.random.default_rng(0).normal(centre, spread, (500, 2)).astype(np.float32)
    for block in np.split(rows, [1, 2, 50]):
        encoder.observe(block)
    features = encoder(torch.from_numpy(rows))
    assert features.mean(0).tolist() == pytest.approx([0, 0], abs=1e-3)
    assert features.std(0).tolist() == pytest.approx([1, 1], abs=0.01)


def test_the_unit_of_reward_does_not_change_what_is_learned():
    def env(unit):
        return gym.wrappers.TransformReward(Boiler(), lambda reward: reward * unit)

    assert (
        quick("a2c", partial(env, 1)).weights_sha256
        == quick("a2c", partial(env, 1024)).weights_sha256
    )


def test_an_update_sees_the_policy_that_acted():
    trainer = trainer_for("a2c", Boiler)
    policy = trainer.learner.agent.policy
    for _ in range(4):
        rollout = trainer.learner.prepare(trainer.collector.segment(5))
        current = policy.distribution(policy(rollout.observation)).log_prob(rollout.action)
        torch.testing.assert_close(rollout.log_prob, current)


def test_scaling_is_saved_and_evaluation_leaves_it_alone():
    events, env = [], partial(Spaced, Box(999, 1001, (2,)), Box(0, 5000, (1,)))
    result = quick("a2c", env, callbacks=events.append)
    started = next(event for event in events if isinstance(event, Started))
    before = started.agent.act([1000.5, 999.5])
    Scorer(started.plan, started.agent).score(3)
    assert started.agent.act([1000.5, 999.5]) == before != started.agent.act([999.5, 1000.5])
    code = "import pgzoo, sys; print(pgzoo.load(sys.argv[1]).act([1000.5, 999.5]).item())"
    assert float(subprocess.check_output([sys.executable, "-c", code, result.run_dir])) == before


def test_a_loaded_learner_scales_rewards_as_the_saved_one_did():
    trainer = trainer_for("a2c", Boiler)
    trainer.collector.segment(40)
    loaded = Learner(trainer.plan)
    loaded.load_named_state(trainer.learner.named_state())
    assert loaded.reward_scaler.factor == trainer.learner.reward_scaler.factor < 0.1
