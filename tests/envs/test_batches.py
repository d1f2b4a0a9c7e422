from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch

from pgzoo import RunFailed, resume
from tests.helpers import quick, trainer_for
from tests.tiny_envs import Faulty


@pytest.mark.parametrize("algo", ["a2c", "reinforce"])
def test_the_native_cartpole_makes_only_true_transitions(algo):
    trainer = trainer_for(algo, envs=8)
    assert trainer.plan.native_env is not None
    collector, reference = trainer.collector, gym.make("CartPole-v1").unwrapped
    for _ in range(2):
        rollout = collector.segment(40) if algo == "a2c" else collector.episodes(11)
        assert rollout.terminated.sum() >= 5
        fields = (
            rollout.observation,
            rollout.action,
            rollout.next_observation,
            rollout.terminated,
            rollout.step,
        )
        for observation, action, following, terminated, step in zip(
            *(f.flatten(0, 1) for f in fields), strict=True
        ):
            reference.reset()
            reference.state = observation.double().numpy()
            expected = reference.step(action.item())
            np.testing.assert_allclose(following, expected[0], atol=1e-5)
            assert terminated == expected[2]
            assert step > 0 or observation.abs().max() <= 0.05
        assert torch.all(rollout.reward == 1)
    assert all(total == length for total, length, _ in collector.finished)


@pytest.mark.parametrize("algo", ["a2c", "reinforce"])
def test_subprocesses_give_the_same_run_as_a_loop(algo):
    loop, spread = (quick(algo, envs=3, native_envs=False, env_processes=count) for count in (0, 2))
    assert (spread.weights_sha256, spread.eval_returns) == (loop.weights_sha256, loop.eval_returns)
    assert resume(spread.run_dir, 600).weights_sha256 == resume(loop.run_dir, 600).weights_sha256


@pytest.mark.parametrize(("fault", "message"), [("raise", "the pump"), ("die", "SIGKILL")])
def test_a_failure_in_a_subprocess_is_named(fault, message):
    with pytest.raises(RunFailed, match=rf"Environment process \d.*{message}"):
        quick("a2c", partial(Faulty, fault), envs=2, env_processes=2)


def test_no_two_environments_share_a_stream():
    starts = [trainer_for("a2c", "Pendulum-v1", seed=seed).envs.observation for seed in (0, 1)]
    assert len(np.unique(np.concatenate(starts), axis=0)) == 16
