import fnmatch
from importlib.util import find_spec
from pathlib import Path

import pytest

from pgzoo import Option, Refused
from pgzoo.discovery.registry import Registry
from pgzoo.planning.presets import presets
from tests.helpers import RECIPES, plan_for, quick

PRESET_PLUGIN = """
from pathlib import Path
import pgzoo

@pgzoo.hookimpl
def pgzoo_presets():
    return [Path("mine.toml").resolve()]
"""


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [(int, "1e6", 10**6), (int, "100_000", 10**5), (int, 2.0, 2), (int, 2**62 + 1, 2**62 + 1),
     (float, " 3e-4", 3e-4), (bool, "Yes", True), (bool, False, False),
     (tuple, "64, 64", (64, 64)), (tuple, [8], (8,)), (tuple, 8, (8,)), (tuple, "[4,2]", (4, 2))],
)  # fmt: skip
def test_values_as_people_type_them(kind, given, value):
    assert Option("x", kind, None, "").parse(given) == value


@pytest.mark.parametrize(
    ("kind", "given"),
    [(int, "1.5"), (int, True), (int, "1e999"), (float, "nan"), (float, "0,99"), (float, -1),
     (bool, "maybe"), (tuple, "64x64"), (tuple, "1," * 65), (float, [1, 2])],
)  # fmt: skip
def test_wrong_values_name_the_flag(kind, given):
    with pytest.raises(Refused, match="--my-option must be"):
        Option("my_option", kind, None, "", at_least=0).parse(given)


def test_precedence_is_part_recipe_preset_file_flag():
    Path("plugin.py").write_text(PRESET_PLUGIN)
    tuned = "gamma = 0.1\nlr = 0.1\nseed = 1"
    Path("mine.toml").write_text(f'[[preset]]\nalgo = "a2c"\nenv = "Taxi-v4"\n{tuned}')
    Path("config.toml").write_text("lr = 0.2\nseed = 2")
    plan = plan_for(env="Taxi-v4", preset="auto", plugin="plugin.py", config="config.toml", seed=3)
    expected = {"surrogate": "log-prob", "envs": 8, "gamma": 0.1, "lr": 0.2, "seed": 3}
    assert {name: plan.options[name] for name in expected} == expected
    assert plan.preset == "auto for Taxi-v4"


@pytest.mark.parametrize("algo", RECIPES)
def test_every_preset_applies_in_full(algo):
    for preset in presets(Registry(), algo):
        for env in preset.envs or [None]:
            env = next(iter(fnmatch.filter(["ALE/Pong-v5", "PongNoFrameskip-v4"], env or "")), env)
            if env in ("LunarLander-v3", "BipedalWalker-v3") and not find_spec("Box2D"):
                continue  # `make box2d` builds it
            plan = plan_for(algo, env, preset=preset.name)
            assert plan.preset == str(preset)
            assert preset.settings.keys() <= {
                *plan.options,
                *(k.replace("-", "_") for k in plan.parts),
            }


@pytest.mark.parametrize(
    ("settings", "env", "policy"),
    [
        ({"algo": "a2c"}, "CartPole-v1", "categorical"),
        ({"algo": "a2c", "env": "Pendulum-v1"}, "Pendulum-v1", "gaussian"),
        ({"algo": "A2C", "policy": "Gaussian"}, "Pendulum-v1", "gaussian"),
        ({"algo": "ddpg"}, "Pendulum-v1", "deterministic"),
    ],
)
def test_the_environment_and_the_policy_follow_each_other(settings, env, policy):
    plan = plan_for(**settings)
    assert (plan.env.name, plan.part_names["policy"]) == (env, policy)


@pytest.mark.parametrize(
    "text",
    [
        b'gae_lambda = 0.5\nsteps = 1000000\nhidden = [32, 32]\nadvantage = "gae"\n',
        b'\xef\xbb\xbfgae-lambda = 0.5\r\nsteps = 1e6\r\nhidden = "32,32"\r\nadvantage = "GAE"',
        b'# caf\xc3\xa9\n GAE_Lambda="0.5"\n\nsteps=1_000_000\nhidden="32, 32"\nadvantage=" gae"',
    ],
)
def test_config_files_as_people_save_them(text):
    Path("config.toml").write_bytes(text)
    options = plan_for(config="config.toml").options
    assert (options["gae_lambda"], options["steps"], options["hidden"]) == (0.5, 10**6, (32, 32))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"gama = 0.5", "In 'my.toml': Unknown setting 'gama'. Did you mean 'gamma'"),
        (b"gamma = 2", "In 'my.toml': --gamma must be"),
        (b"tau = 0.1", "In 'my.toml': --tau would have no effect"),
        (b"log-every = 1\nlog_every = 2", "In 'my.toml': 'log_every' is set twice"),
        (b"algo = a2c", r"'my.toml' is not valid TOML.*line 1"),
        ("gamma = 0.5".encode("utf-16"), "not UTF-8"),
        (b"x = " + b"[" * 5000, "not valid TOML"),
        (b"#" * 2**21, "larger than the limit"),
    ],
    ids=range(8),
)
def test_a_wrong_config_names_the_file_and_the_cause(text, message):
    Path("my.toml").write_bytes(text)
    with pytest.raises(Refused, match=message):
        plan_for(config="my.toml")


def test_a_flag_can_replace_a_part_that_the_config_tunes():
    Path("config.toml").write_text('advantage = "gae"\ngae_lambda = 0.5')
    assert "gae_lambda" not in plan_for(config="config.toml", advantage="td").options


def test_another_algo_is_not_undone_by_a_saved_config():
    saved = quick(advantage="gae", steps=64).run_dir / "config.toml"
    parts = plan_for("a3c", config=saved).part_names
    assert (parts["runner"], parts["advantage"]) == ("async", "gae")
    assert plan_for("reinforce-baseline", config=saved).part_names["feed"] == "episodes"
