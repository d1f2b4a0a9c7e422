from contextlib import closing
from functools import partial
from itertools import count

import gymnasium as gym
import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv

from pgzoo.training.env_batches import make_batch
from pgzoo_plugins.env_families.atari_batch import AtariBatch
from tests.helpers import plan_for


def test_an_atari_game_gets_the_standard_preprocessing_and_its_preset():
    plan = plan_for("ppo", "ALE/Pong-v5", preset="auto")
    assert plan.spaces.observations.space == gym.spaces.Box(0, 255, (4, 84, 84), np.uint8)
    assert (plan.parts["network"].name, plan.options["clip_rewards"]) == ("cnn", True)
    env = plan.env.make()
    first = env.reset(seed=0)[1]["episode_frame_number"]
    assert env.step(0)[4]["episode_frame_number"] - first == 4


def breakout(seeds, cap=None):
    plan = plan_for("ppo", "BreakoutNoFrameskip-v4", envs=8)
    batch = make_batch(plan, seeds, cap)
    assert isinstance(batch, AtariBatch)
    batch.reset(range(len(seeds)))
    return plan, batch


def test_the_emulators_vector_form_plays_the_game_that_gymnasium_does(monkeypatch):
    # The two draw their numbers of no-ops from different generators.
    monkeypatch.setattr("ale_py.vector_env.AtariVectorEnv", partial(AtariVectorEnv, noop_max=0))
    plan, batch = breakout([0])
    with closing(batch), closing(plan.env.make()) as env:
        env.set_wrapper_attr("noop_max", 0)
        seen, total = env.reset(seed=0)[0], 0
        for step in count():
            assert np.array_equal(batch.observation[0], seen.ravel())
            action = np.random.default_rng([2, step]).integers(4, size=1)
            seen, *outcome, _ = env.step(action[0])
            ended = batch.step(action, [0])
            assert np.array_equal(batch.next_observation[0], seen.ravel())
            assert [batch.reward[0], batch.terminated[0], batch.truncated[0]] == outcome
            total += outcome[0]
            if ended:
                break
        assert total > 0
        assert np.array_equal(batch.observation[0], env.reset()[0].ravel())
        batch.step(np.array([1]), [0])
        assert np.array_equal(batch.observation[0], env.step(1)[0].ravel())


def test_an_idle_game_waits_and_is_cut_at_its_own_cap():
    _, batch = breakout([2**32 - 1] * 2, cap=12)
    with closing(batch):
        fire, ends = np.array([1, 1]), []
        for index in (0, 1):
            assert [batch.step(fire, [index]) for _ in range(12)] == [[]] * 11 + [[index]]
            assert batch.truncated[index] and not batch.terminated.any()
            ends.append(batch.next_observation[index].copy())
        assert np.array_equal(*ends)


@pytest.mark.parametrize("settings", [{"envs": 7}, {"env_args": {"frameskip": 2}}])
def test_few_or_altered_games_take_the_plain_loop(settings):
    assert not plan_for("ppo", "ALE/Pong-v5", **{"envs": 8} | settings).options["native_envs"]
