"""Observations and rewards that plain running statistics would erase."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import pgzoo
from pgzoo import RunFailed, Spaces
from pgzoo.learning.robust_encoder import RobustEncoder
from tests.helpers import notices_in, quick, trainer_for


class Quiz(gym.Env):
    """One step. `show(answer, generator)` is the observation, and the right answer pays 1."""

    action_space = Discrete(2)

    def __init__(self, space, show, windfall_at=0):
        self.observation_space, self.show, self.until_windfall = space, show, windfall_at

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.answer = int(self.np_random.integers(2))
        return self.show(self.answer, self.np_random), {}

    def step(self, action):
        self.until_windfall -= 1
        reward = 1e9 if self.until_windfall == 0 else float(action == self.answer)
        return self.show(self.answer, self.np_random), reward, True, False, {}


def codes(answer, _):
    grid = np.ones((12, 12, 2), np.uint8)
    grid[0], grid[5, 5 + answer] = 9, (4, 2)
    return grid


ANY = Box(-np.inf, np.inf, (1,))
QUIZZES = {
    "glitch": partial(Quiz, ANY, lambda a, g: np.float32([3e30 if g.random() < 0.005 else a])),
    "missing": partial(Quiz, ANY, lambda a, g: np.float32([0 if g.random() < 0.02 else 9e4 + a])),
    "offset": partial(Quiz, Box(0, np.inf, (1,), np.float64), lambda a, _: np.array([2e9 + a])),
    "undeclared offset": partial(Quiz, ANY, lambda a, _: np.array([2e9 + a])),
    "small codes": partial(Quiz, Box(0, 255, (12, 12, 2), np.uint8), codes),
}


@pytest.mark.parametrize("name", QUIZZES)
def test_an_odd_observation_is_learned_from(name):
    result = quick("ppo", QUIZZES[name], steps=4000, hidden=16, lr=3e-3, eval_episodes=200)
    assert result.eval_return > 0.96


@pytest.mark.parametrize("algo", ["a2c", "dqn"])
@pytest.mark.parametrize("at", [1, 30])
def test_one_enormous_reward_in_each_environment_does_no_harm(algo, at):
    env = partial(Quiz, ANY, lambda answer, _: np.float32([answer]), windfall_at=at)
    result = quick(algo, env, steps=8000, lr=0.01, out="run")
    agent = pgzoo.load(result.run_dir)
    assert [agent.act([0]), agent.act([1])] == [0, 1]


def test_a_rare_prize_that_comes_again_counts_in_full():
    def lottery():
        env = Quiz(ANY, lambda *_: np.float32([0]))
        return gym.wrappers.TransformReward(
            env, lambda r: 1e4 if env.np_random.random() < 2e-3 else r
        )

    trainer = trainer_for("a2c", lottery, envs=2)
    for _ in range(20):
        rollout = trainer.collector.segment(200)
    rollout.reward[0] = torch.tensor([1e4, 1])
    large, small = trainer.learner.prepare(rollout).reward[0]
    assert large / small == pytest.approx(1e4)


def encoder_after(rows, space=ANY):
    encoder = RobustEncoder(Spaces(space, Discrete(2)).observations, True)
    for block in np.array_split(rows, 20):
        encoder.observe(block)
    return encoder


def test_the_values_of_a_feature_that_is_nearly_always_zero_stay_apart():
    rows = np.zeros((20_000, 1), np.float32)
    rows[1500::1000], rows[1700::1000], rows[1900::1000] = 1, 2, 3
    features = encoder_after(rows)(torch.tensor([[0.0], [1], [2], [3], [1e30]])).flatten()
    assert (features[:4].diff() > 1).all() and features[3] < 5 and features[4] == pytest.approx(10)


def test_a_glitch_among_the_first_readings_leaves_no_trace():
    clean = np.random.default_rng(0).normal(3, 2, (2000, 1)).astype(np.float32)
    spoiled = encoder_after(np.concatenate([[[1e9], [-9999]], clean], dtype=np.float32))
    assert (spoiled.mean, spoiled.variance) == pytest.approx((clean.mean(), clean.var()), rel=1e-4)


@pytest.mark.parametrize(
    ("space", "shown", "message"),
    [
        (Box(0, 255, (3, 3), np.uint8), np.full((3, 3), 0.7), "observation holds fractions"),
        (Box(0, 255, (2,), np.uint8), np.array([1.5, 3]), "observation holds fractions"),
        (Box(0, 255, (12, 12), np.uint8), np.full((12, 12), 300), "outside 0 to 255"),
        (Discrete(3), 1.5, "observation holds fractions"),
        (Box(0, 1, (2,)), [0.0, np.zeros(1)], r"observation is ragged.*Box\(0.0, 1.0"),
        (
            gym.spaces.Dict(a=Discrete(2), b=Box(0, 1, (2, 3))),
            {"a": 0, "b": np.array([[0, 0, 0], [0, np.nan, 0]])},
            r"observation\['b'\]\[1, 1\] is nan",
        ),
    ],
)
def test_a_value_that_cannot_be_kept_is_refused_by_name(space, shown, message):
    with pytest.raises(RunFailed, match=message):
        quick(env=partial(Quiz, space, lambda *_: shown))


def test_a_picture_of_floats_is_told_why_it_gets_no_convolutions():
    events, space = [], Box(0, 1, (3, 12, 12))
    env = partial(Quiz, space, lambda *_: space.sample())
    quick(env=env, callbacks=events.append)
    assert "give it as uint8" in notices_in(events)[0]
    with pytest.raises(pgzoo.Refused, match="uint8"):
        quick(env=env, network="cnn")
