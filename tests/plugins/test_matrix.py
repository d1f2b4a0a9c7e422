"""Every mix that the registry allows learns a tiny task, and every other says why not."""

from functools import partial
from itertools import product

import pytest

from pgzoo import Refused, train
from pgzoo.checks.tasks import Recall
from pgzoo.registry import Registry
from tests.helpers import RECIPES, plan_for
from tests.tiny_envs import Boiler

REGISTRY = Registry()
ON_POLICY = [name for name in RECIPES if "advantage" in REGISTRY.recipe(name).parts]


def names(kind):
    return [part.name for part in REGISTRY.parts(kind) if part.plugin == "builtin"]


def expected_refusal(algo, advantage, baseline):
    in_episodes = REGISTRY.recipe(algo).parts["feed"] == "episodes"
    if advantage == "episode-return":
        return None if in_episodes else "needs whole episodes"
    if advantage == "reward-to-go":
        return None if in_episodes or baseline == "value" else "needs whole episodes or a learned"
    return None if baseline == "value" else "needs a learned value function"


def score_on_recall(algo, continuous=False, **settings):
    budget = {"steps": 4000, "envs": 16, "lr": 0.02}
    if algo == "ddpg":
        budget = {
            "steps": 1200,
            "warmup_steps": 200,
            "batch_size": 32,
            "lr": 3e-3,
            "critic_lr": 0.01,
        }
    elif algo in ("a2c", "a3c"):
        budget["rollout_steps"] = 4
    env = partial(Recall, continuous or algo in ("spg", "ddpg"))
    return train(algo, env, hidden=16, eval_episodes=30, **budget, **settings).eval_return


@pytest.mark.parametrize(
    ("algo", "advantage", "baseline"),
    list(product(ON_POLICY, names("advantage"), names("baseline"))),
)
def test_each_advantage_and_baseline(algo, advantage, baseline):
    if reason := expected_refusal(algo, advantage, baseline):
        with pytest.raises(Refused, match=reason):
            plan_for(algo, advantage=advantage, baseline=baseline)
    else:
        assert score_on_recall(algo, advantage=advantage, baseline=baseline) > 0.9


@pytest.mark.parametrize(("algo", "sync"), list(product(RECIPES, names("target-sync"))))
def test_each_target_sync(algo, sync):
    if algo in ("reinforce", "spg"):
        with pytest.raises(Refused, match="would have no effect"):
            plan_for(algo, target_sync=sync)
    else:
        pace = {"hard": {"sync_every": 5}, "soft": {"tau": 0.2}}.get(sync, {})
        assert score_on_recall(algo, target_sync=sync, **pace) > 0.9


@pytest.mark.parametrize("algo", ON_POLICY)
def test_stochastic_recipes_take_continuous_actions(algo):
    assert score_on_recall(algo, continuous=True) > 0.9


@pytest.mark.parametrize(
    ("algo", "settings"),
    [
        ("ddpg", {"explorer": "gaussian-noise"}),
        ("ddpg", {"runner": "async"}),
        ("reinforce", {"runner": "async"}),
        ("a2c", {"optimizer": "rmsprop", "standardize": True, "surrogate": "prob"}),
    ],
)
def test_other_parts(algo, settings):
    assert score_on_recall(algo, **settings) > 0.9


@pytest.mark.parametrize("algo", RECIPES)
def test_raw_physical_units_learn_with_default_settings(algo):
    steps = 3000 if algo == "ddpg" else 60_000
    assert train(algo, Boiler, steps=steps).eval_return > -1500
