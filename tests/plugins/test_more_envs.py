import pytest

from tests.helpers import RECIPES, plan_for


def test_ppo_keeps_its_rollouts_when_environments_are_many():
    usual, many = (plan_for("ppo", envs=envs).options for envs in (8, 256))
    assert (usual["rollout_steps"], usual["clip"]) == (128, 0.2)
    assert (many["rollout_steps"], many["steps"]) == (32, 128 * 32 * 256) and many["clip"] > 0.3


def test_what_the_user_gives_stays():
    given = {"rollout_steps": 100, "clip": 0.1, "steps": 999, "batch_size": 7}
    assert given.items() <= plan_for("ppo", envs=4096, **given).options.items()


@pytest.mark.parametrize("algo", RECIPES)
def test_every_recipe_plays_whole_episodes_with_thousands(algo):
    assert plan_for(algo, envs=4096).options["steps"] >= 500 * 4096
