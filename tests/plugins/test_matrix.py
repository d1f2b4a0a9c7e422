"""Every mix that the registry allows learns a tiny task, and every other says why not."""

from functools import partial
from itertools import product

import pytest

from pgzoo import Refused, train
from pgzoo.authoring.checks.tasks import Recall
from pgzoo.discovery.registry import Registry
from tests.helpers import CONTINUOUS_ONLY, DISCRETE_ONLY, FROM_REPLAY, RECIPES, plan_for
from tests.tiny_envs import Boiler

REGISTRY = Registry()
ON_POLICY = [name for name in RECIPES if "advantage" in REGISTRY.recipe(name).parts]
ON_POLICY.remove("pqn")  # it is its own baseline


def names(kind):
    return [part.name for part in REGISTRY.parts(kind) if part.plugin == "builtin"]


def expected_refusal(algo, advantage, baseline):
    in_episodes = REGISTRY.recipe(algo).parts["feed"] == "episodes"
    if baseline == "group" and not in_episodes:
        return "needs (whole episodes|a learned value function)"
    if advantage == "episode-return":
        return None if in_episodes else "needs whole episodes"
    if advantage == "reward-to-go":
        return None if in_episodes or baseline == "value" else "needs whole episodes or a learned"
    return None if baseline == "value" else "needs a learned value function"


def score_on_recall(algo, continuous=False, **settings):
    budget = {"steps": 4000, "envs": 16, "lr": 0.02}
    if algo in FROM_REPLAY:
        budget = {"steps": 1000, "warmup_steps": 200, "batch_size": 32, "lr": 5e-3}
        budget |= {} if algo == "dqn" else {"critic_lr": 0.01, "updates_per_step": 1}
    elif algo == "actor-critic":
        budget["lr"] = 4e-3  # it updates after every step
    elif algo in ("a2c", "a3c", "impala"):
        budget["rollout_steps"] = 4
    elif algo in ("ppo", "trpo"):
        budget = {"steps": 2500, "envs": 16, "epochs": 3, "batch_size": 64}
        budget |= {"episodes": 64} if "feed" in settings else {"rollout_steps": 8}
        budget |= {"lr": 0.02} if algo == "ppo" else {"max_kl": 0.2, "critic_lr": 0.02}
    env = partial(Recall, continuous or algo in CONTINUOUS_ONLY)
    budget |= {"hidden": 16, "eval_episodes": 30, "log_every": 500}
    return train(algo, env, **budget, **settings).eval_return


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
    if algo in ("reinforce", "spg", "pqn"):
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
        ("ppo", {"runner": "async"}),
        ("ppo", {"feed": "episodes", "advantage": "episode-return", "baseline": "group"}),
        ("ppo", {"feed": "episodes", "advantage": "reward-to-go", "baseline": "mean"}),
        ("trpo", {"feed": "episodes", "advantage": "episode-return"}),
        ("trpo", {"line_search": False}),
        ("dqn", {"double": True}),
        ("dqn", {"network": "layer-norm"}),
        ("pqn", {"advantage": "td", "rollout_steps": 8}),
        ("ppo", {"network": "layer-norm", "explorer": "coloured-sample", "continuous": True}),
        ("td3", {"critic": "quantile", "explorer": "coloured-noise", "network": "batch-norm"}),
        ("td7", {"critic": "quantile", "feed": "replay"}),
        *((algo, {"feed": "prioritised-replay", "n_step": 2}) for algo in FROM_REPLAY),
        ("a2c", {"optimizer": "rmsprop", "standardize": True, "surrogate": "prob"}),
    ],
)
def test_other_parts(algo, settings):
    assert score_on_recall(algo, **settings) > 0.9


@pytest.mark.parametrize("algo", RECIPES)
def test_raw_physical_units_learn_with_default_settings(algo):
    steps = {"dqn": 16_000, "ppo": 30_000, "trpo": 30_000}.get(
        algo, 3000 if algo in FROM_REPLAY else 60_000
    )
    assert train(algo, partial(Boiler, algo in DISCRETE_ONLY), steps=steps).eval_return > -1500
