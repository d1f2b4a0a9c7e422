import shutil

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from pgzoo import EnvFamily, PartSpec, Refused, hookimpl
from tests.helpers import ENV_FILE, plan_for, quick
from tests.tiny_envs import Counter


@pytest.mark.parametrize("name", ["CartPole-v1", "cartpole_V1", " CartPole-v1 ", "cartpole"])
def test_an_id_is_found_as_people_type_it(name):
    assert plan_for(env=name).env.name == "CartPole-v1"


def test_a_file_with_arguments_and_wrappers(tmp_path):
    (tmp_path / "my envs").mkdir()
    shutil.copy(ENV_FILE, tmp_path / "my envs/neighbour_of_mine.py")
    (tmp_path / "my envs/mine.py").write_text(
        "import gymnasium as gym\nfrom neighbour_of_mine import Counter\n"
        "def doubled(env): return gym.wrappers.TransformReward(env, lambda r: 2 * r)\n"
    )
    wrappers = ["my envs/mine.py:doubled", "FlattenObservation"]
    result = quick("a3c", "my envs/mine.py:Counter", env_arg=["length=7"], wrapper=wrappers)
    assert result.eval_return == 14


def test_a_module_that_registers_an_id(tmp_path, monkeypatch):
    (tmp_path / "registers_one.py").write_text(
        "import gymnasium as gym\n"
        "gym.register('Short-v0', 'tests.tiny_envs:Counter', max_episode_steps=2)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert quick("a3c", "registers_one:Short-v0").eval_return == 2


def test_env_args_are_data_and_never_code():
    args = ["a=1e3", "b=TRUE", "c=(1, .5)", "d=__import__('os')", "e = x=y", "f=None"]
    parsed = plan_for(env=lambda **_: Counter(), env_arg=args).env.args
    assert parsed == {
        "a": 1000,
        "b": True,
        "c": (1, 0.5),
        "d": "__import__('os')",
        "e": "x=y",
        "f": None,
    }


ONE = Counter()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "CartPol-v1"}, "Did you mean 'CartPole-v1'"),
        ({"env": "nowhere.py:Env"}, "no file 'nowhere.py'"),
        ({"env": "no_such_module:Env-v0"}, "No module named 'no_such_module'"),
        ({"env": f"{ENV_FILE}:Countr"}, "Did you mean 'Counter'"),
        ({"env": str(ENV_FILE)}, "Name the class or factory"),
        ({"env": Counter, "env_arg": "colour=red"}, "unexpected keyword argument 'colour'"),
        ({"env": Counter, "env_arg": "length"}, "KEY=VALUE"),
        ({"env": Counter, "wrapper": "ClipActoin"}, "Did you mean 'ClipAction'"),
        ({"env": Counter, "wrapper": "NormalizeObservation"}, "Remove NormalizeObservation"),
        ({"env": dict}, "not a gymnasium.Env"),
        ({"env": gym.Env}, "must set observation_space"),
        ({"env": ONE}, "not an instance"),
        ({"env": lambda: ONE}, "must make a new environment each time"),
    ],
)
def test_a_bad_environment_is_refused_with_no_folder_left(settings, message, tmp_path):
    with pytest.raises(Refused, match=message):
        quick(**settings)
    assert not any(tmp_path.iterdir())


class Loose(Counter):
    """As people write them: no `options`, an old generator, lists, and a reward in an array."""

    def reset(self, seed=None):
        self.np_random, self.index = np.random.RandomState(seed), 0
        return [0], {}

    def close(self):
        del self.index  # which only a reset has made

    def step(self, action):
        self.index += 1
        return [self.index], np.ones(1), np.array([self.index == 3]), 0, {}


@pytest.mark.parametrize("algo", ["a2c", "reinforce"])
def test_a_loosely_written_environment_trains(algo):
    assert quick(algo, Loose).eval_return == 3


def test_a_plugins_family_registers_and_makes_the_ids_that_fit_its_patterns(monkeypatch):
    class Doubled(EnvFamily):
        def register(self):
            spec = EnvSpec("Twice/Count-v0", Counter)
            monkeypatch.setitem(gym.registry, spec.id, spec)

        def make(self, spec, /, **arguments):
            return gym.wrappers.TransformReward(gym.make(spec, **arguments), lambda r: 2 * r)

    class Plugin:
        @hookimpl
        def pgzoo_env_families(self):
            return [PartSpec("twice", "Pays double", Doubled, ids=["Twice/*"])]

    assert quick("a2c", "twice/count", plugins=[Plugin()], env_arg="length=4").eval_return == 8
    assert plan_for(env="CartPole-v1", plugins=[Plugin()]).env.family is None
