"""Environments as real simulators are: shared, single, stateful, or with processes of their own."""

import multiprocessing
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import pgzoo
from pgzoo import Refused
from tests.helpers import notices_in, plan_for, quick
from tests.tiny_envs import Counter
from tests.training.test_resume import Crash, crash_after


class Lamp(gym.Env):
    """Name the lamp's colour."""

    observation_space = action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.set_colour(int(self.np_random.integers(2)))
        return self.colour, {}

    def set_colour(self, colour):
        self.colour = colour

    def step(self, action):
        return self.colour, float(action == self.colour), True, False, {}


class OneLampForAll(Lamp):
    def set_colour(self, colour):
        OneLampForAll.colour = colour


class Licensed(Lamp):
    def __init__(self):
        Path("licence").touch(exist_ok=False)

    def close(self):
        Path("licence").unlink()


class GlobalDraws(Lamp):
    def set_colour(self, _):
        self.colour = np.random.randint(2)


@pytest.mark.parametrize("env", [OneLampForAll, Licensed])
@pytest.mark.parametrize("algo", ["ppo", "a3c"])
def test_a_simulator_that_allows_one_instance_gets_one(env, algo):
    events = []
    result = quick(algo, env, steps=1500, lr=0.03, eval_episodes=20, callbacks=events.append)
    assert result.eval_return == 1 and "uses one: --envs 1" in notices_in(events)[0]
    assert not Path("licence").exists()


@pytest.mark.parametrize("env", [OneLampForAll, Licensed])
def test_it_passes_its_check_with_one_warning(env):
    statuses = {finding.check: finding.status for finding in pgzoo.check_env(env).findings}
    assert statuses.pop("instances are independent") == "warn" and set(statuses.values()) == {
        "pass"
    }


def test_asking_for_more_instances_than_it_allows_names_the_cause():
    for settings, message in (
        ({"envs": 4}, "Use --envs 1"),
        ({"eval_every": 9}, "Drop --eval-every"),
    ):
        with pytest.raises(Refused, match=f"cannot be made twice.*{message}"):
            plan_for(env=Licensed, **settings)
    assert not Path("licence").exists()
    assert "spoils training" in plan_for(env=OneLampForAll, envs=4).notes[0]


@pytest.mark.parametrize("env", [Lamp, GlobalDraws])
def test_independent_instances_are_left_alone(env):
    assert plan_for(env=env).options["envs"] == 8


class Wearing(Counter):
    """Pays less with each episode, which a replay of the latest cannot know."""

    def __init__(self):
        super().__init__(length=50)
        self.episodes = 0

    def step(self, action):
        observation, _, _, ended, info = super().step(action)
        self.episodes += ended
        return observation, ended * action / (1 + self.episodes), False, ended, info


class SavesItsWear(Wearing):
    def state_dict(self):
        return {"wear": {1: (self.episodes, b"x", np.float32(2))}, "index": self.index}

    def load_state_dict(self, state):
        self.index, (self.episodes, *rest) = state["index"], state["wear"][1]
        assert rest == [b"x", 2] and type(state["wear"][1]) is tuple


class HoldsAHandle(Counter):
    def __init__(self):
        super().__init__()
        self.world = threading.Lock()


class SamplesItsSpace(Counter):
    def __init__(self):
        super().__init__()
        self.observation_space = Dict(a=Box(0, 1, (1,)))

    def observe(self):
        return self.observation_space.sample()


@pytest.mark.parametrize(
    ("env", "doubt"),
    [
        (Wearing, "Wearing.episodes has changed"),
        (HoldsAHandle, "HoldsAHandle.world cannot be compared"),
        (SavesItsWear, None),
        (SamplesItsSpace, None),
        (lambda: gym.wrappers.TimeLimit(SavesItsWear(), 70), None),
    ],
)
def test_a_resume_is_exact_or_says_why_it_may_not_be(env, doubt):
    events, settings = [], {"env": env, "envs": 2, "steps": 800}
    with pytest.raises(Crash):
        quick(out="run", checkpoint_every=0, callbacks=crash_after(330), **settings)
    resumed = pgzoo.resume("run", env=env, callbacks=events.append)
    if doubt:
        assert doubt in notices_in(events)[0]
    else:
        assert resumed.weights_sha256 == quick(**settings).weights_sha256 and not notices_in(events)


def test_the_api_of_old_gym_is_refused_with_the_new_one():
    class Old(Lamp):
        def reset(self):
            return 0

    with pytest.raises(Refused, match=r"Gym 0\.21.*seed=None.*terminated, truncated"):
        quick(env=Old)


ECHO = """
import multiprocessing
from tests.tiny_envs import Counter

def echo(pipe):
    while True:
        pipe.send(pipe.recv())

class Remote(Counter):
    def __init__(self, start):
        super().__init__()
        context = multiprocessing.get_context(start)
        self.pipe, theirs = context.Pipe()
        self.child = context.Process(target=echo, args=(theirs,), daemon=True)
        self.child.start()

    def step(self, action):
        self.pipe.send(action)
        return super().step(self.pipe.recv())

    def close(self):
        self.child.terminate()
        self.child.join()
"""


@pytest.mark.parametrize(("algo", "start"), [("a2c", "none"), ("a3c", "none"), ("a2c", "spawn")])
def test_an_environment_may_start_and_end_processes(pgzoo_process, monkeypatch, algo, start):
    assert start == "none" or start in multiprocessing.get_all_start_methods()
    Path("remote.py").write_text(ECHO)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=":")
    flags = f"--algo {algo} --env remote.py:Remote --env-arg start={start} --envs 1 --steps 99"
    process = pgzoo_process("run", *flags.split())
    assert process.communicate(timeout=60) and process.returncode == 0
