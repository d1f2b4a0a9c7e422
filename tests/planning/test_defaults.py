from functools import partial
from types import SimpleNamespace

import pytest
from gymnasium.spaces import Box, Discrete, Tuple

import pgzoo
from pgzoo.run_folder.reader import SavedRun
from tests.helpers import plan_for, quick
from tests.tiny_envs import Spaced


@pytest.mark.parametrize(
    ("space", "settings", "algo"),
    [
        (Discrete(3), {}, "ppo"),
        (Box(-1, 1, (2,)), {}, "tqc"),
        (Box(-float("inf"), float("inf"), (2,)), {}, "ppo"),
        (Tuple([Discrete(2), Box(-1, 1, (1,))]), {}, "ppo"),
        (Box(-1, 1, (2,)), {"advantage": "td"}, "ppo"),
        (Discrete(3), {"double": True}, "dqn"),
    ],
)
def test_with_no_algorithm_one_is_chosen_that_fits(space, settings, algo):
    plan = plan_for(None, partial(Spaced, None, space), **settings)
    assert plan.algo == algo and f"Training {algo}, because" in plan.notes[0]


def test_a_later_plugins_offer_wins_over_a_narrower_one():
    parts = {"feed": "segments", "advantage": "gae", "baseline": "value", "updater": "pg"}
    recipe = pgzoo.Recipe("mine", "", parts, best_for={pgzoo.tags.CONTINUOUS_ACTIONS: "I say so"})
    plugin = SimpleNamespace(pgzoo_recipes=pgzoo.hookimpl(lambda: [recipe]))
    assert plan_for(None, "Pendulum-v1", plugins=[plugin]).algo == "mine"


def test_a_warm_start_keeps_its_algorithm():
    plan = plan_for(None, "CartPole-v1", init=quick("a2c").run_dir)
    assert plan.algo == "a2c" and plan.options["min_entropy"] is None


def test_defaults_follow_the_time_limit_the_actions_and_the_budget():
    short, long = (
        plan_for("ppo", "CartPole-v1", env_args={"max_episode_steps": limit}).options
        for limit in (100, 1000)
    )
    assert (short["gamma"], short["gae_lambda"], long["gamma"]) == (0.99, 0.9, 0.995)
    assert plan_for("a2c", "Acrobot-v1").options["min_entropy"] == "0.55:0.0"
    assert plan_for("a2c", "Acrobot-v1", min_entropy="none").options["min_entropy"] is None
    envs = [plan_for(env_args={"max_episode_steps": n}).options["envs"] for n in (500, 1000)]
    assert envs == [8, 2]
    limits = [{"max_episode_steps": limit} for limit in (20, 200, 1000)]
    assert [plan_for("tqc", env_args=a).options["gamma"] for a in limits] == [0.95, 0.975, 0.99]
    assert plan_for("pqn", steps=5000).options["epsilon_steps"] == 1000
    assert [plan_for("sac", reward=each).options["n_step"] for each in ("none", "rnd")] == [3, None]
    assert plan_for("sac", env_args={"max_episode_steps": 30}).options["n_step"] is None


def test_a_stored_run_gets_no_default_that_is_newer_than_it():
    run = quick("a2c", min_entropy="none").run_dir
    config = run / "config.toml"
    config.write_text(config.read_text().replace('min_entropy = "none"\n', ""))
    assert "min_entropy" not in config.read_text()
    assert SavedRun(run, "resume").plan({}).options["min_entropy"] is None
    assert pgzoo.resume(run, 800).steps == 800
