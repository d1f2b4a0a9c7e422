from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Tuple

import pgzoo
from pgzoo import Refused, RunFailed
from tests.helpers import quick
from tests.tiny_envs import Doors, Spaced


@pytest.mark.parametrize(
    ("source", "algo", "settings"),
    [
        ("info", "a2c", {}),
        ("method", "a3c", {"network": "lstm"}),
        ("observation", "dqn", {"double": True, "gamma": 0.5}),
        ("info", "reinforce", {"env_processes": 2}),
    ],
)
def test_the_best_legal_action_is_learned(source, algo, settings):
    result = quick(algo, partial(Doors, source), steps=5000, lr=0.02, hidden=32, **settings)
    assert result.eval_return == 4


class Strict(gym.Wrapper):
    def step(self, action):
        assert self.unwrapped.action_mask(self.unwrapped.s)[action]
        return super().step(action)


@pytest.mark.parametrize("algo", ["ppo", "trpo", "dqn"])
def test_taxi_never_takes_an_illegal_action(algo):
    assert quick(algo, "Taxi-v4", wrappers=[Strict], steps=2000).updates > 0


@pytest.mark.parametrize(
    "space",
    [MultiDiscrete([2, 3], start=[0, 5]), Tuple([Box(0, 1), MultiBinary(1), Discrete(3, start=5)])],
)
def test_each_discrete_element_has_its_own_flags(space):
    sent = []

    def make():
        env = Spaced(None, space, sent)
        env.action_masks = lambda: ([False, True], [True, False, True])
        return env

    quick("a2c", make)
    assert {tuple(np.hstack(action)[-2:]) for action in sent} == {(1, 5), (1, 7)}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (np.zeros_like, r"info\['action_mask'\], allows no action"),
        (lambda mask: mask[:3], "has 3 values, where the action space has 4 choices"),
        (lambda mask: np.where(mask, 0, -np.inf), "must hold only 0 and 1"),
        (lambda mask: None, "is missing"),
    ],
)
def test_a_faulty_mask_is_named(spoil, message):
    with pytest.raises(RunFailed, match=message):
        quick("a2c", partial(Doors, "info", spoil))


def test_masks_can_be_turned_off():
    with pytest.raises(RunFailed, match="that door is locked"):
        quick("a2c", Doors, action_masks=False)


def test_a_loaded_agent_asks_for_its_mask():
    agent = pgzoo.load(quick("a2c", Doors).run_dir)
    assert [agent.act([0], action_mask=mask) for mask in np.eye(4)] == [1, 2, 3, 4]
    with pytest.raises(Refused, match=r"Pass info\['action_mask'\] as action_mask"):
        agent.act([0])
    with pytest.raises(Refused, match="allows no action"):
        agent.act([0], action_mask=[0, 0, 0, 0])


def test_a_run_refuses_an_environment_that_has_lost_its_mask():
    with pytest.raises(Refused, match="action mask is none, but the run's was info"):
        pgzoo.evaluate(quick("a2c", Doors).run_dir, env=partial(Doors, "nowhere"))


def test_check_takes_only_legal_actions():
    assert {finding.status for finding in pgzoo.check_env(Doors).findings} == {"pass"}
