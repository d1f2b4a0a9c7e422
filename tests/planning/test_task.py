"""Held-out evaluation, wrappers with arguments, and keys that are hidden."""

import shutil
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, Text

import pgzoo
from pgzoo import Refused
from pgzoo.base.options import seconds_in
from pgzoo.run_folder.reader import SavedRun
from tests.helpers import ENV_FILE, notices_in, plan_for, quick, trainer_for
from tests.tiny_envs import Counter, Spaced

COUNTER = f"{ENV_FILE}:Counter"


def test_evaluation_is_held_out_in_a_run_a_resume_and_eval(pgzoo_cli):
    result = quick(
        env=COUNTER, env_args=["ending=both"], eval_env_args=["length=7"], eval_every=200
    )
    assert (result.train_return, result.eval_return) == (3, 7)
    assert {row["eval_return"] for row in result.metrics if "eval_return" in row} == {7}
    assert pgzoo.resume(result, 500, env=COUNTER).eval_return == 7
    evaluate = ("eval", result.run_dir, "--env", COUNTER, "--episodes", 2, "--json")
    assert pgzoo_cli(*evaluate).json["eval_return"] == 7
    assert pgzoo_cli(*evaluate, "--env-arg", "length=9").json["eval_return"] == 9


def test_another_environment_is_named_again_and_must_fit():
    result = quick(env=COUNTER, eval_env=f"{ENV_FILE}:Faulty", eval_env_args=["fault=none"])
    assert result.eval_return == 5
    with pytest.raises(Refused, match=r"--eval-env \S*Faulty"):
        pgzoo.evaluate(result, env=COUNTER)
    with pytest.raises(Refused, match="cannot be scored in 'CartPole-v1': its observations"):
        plan_for(env=COUNTER, eval_env="CartPole-v1")


def test_a_training_wrapper_stays_out_of_the_score():
    Path("shaping.py").write_text(
        "import gymnasium as gym\n"
        "def Bonus(env, size, why):\n"
        "    return gym.wrappers.TransformReward(env, lambda reward: reward + size)\n"
    )
    wrapper = "shaping.py:Bonus(0.5, why='a: (b), c.py')"
    result = quick(env=COUNTER, train_wrapper=wrapper)
    assert (result.train_return, result.eval_return) == (4.5, 3)
    assert pgzoo.evaluate(result, 2, env=COUNTER).eval_return == 3
    assert pgzoo.resume(result, 999, env=COUNTER, train_wrappers=[wrapper]).train_return == 4.5


def test_a_wrapper_takes_literals_and_nothing_else():
    plan = plan_for(env="CartPole-v1", wrapper="FrameStackObservation(stack_size=3)")
    assert plan.spaces.observations.size == 12
    with pytest.raises(Refused, match=r"stack_size.*FrameStackObservation\(key=value\)"):
        plan_for(wrapper="FrameStackObservation")
    with pytest.raises(Refused, match="must be literals"):
        plan_for(wrapper="FrameStackObservation(open('sprung', 'w'))")
    assert not Path("sprung").exists()


def test_an_unsupported_key_is_refused_by_name_and_can_be_hidden():
    def make():
        return Spaced(Dict(task=Dict(mission=Text(5), level=Discrete(3)), seen=Box(0, 1, (2,))))

    with pytest.raises(Refused, match=r"'task.mission' is a Text.*--hide task.mission"):
        plan_for(env=make)
    with pytest.raises(Refused, match=r"Did you mean 'task.mission'"):
        plan_for(env=make, hide="task.mision")
    agent = pgzoo.load(quick(env=make, hide="task.mission"))
    assert agent.act({"task": {"level": 1}, "seen": [0, 1]}) in (0, 1)


class Tipped(gym.Env):
    """The tip is the reward, and what is seen says nothing of it."""

    def __init__(self, continuous=False):
        self.observation_space = Dict(a_tip=Box(0, 9, (1,)), kind=Discrete(3), seen=Box(0, 1, (2,)))
        self.action_space = Box(-1, 1, (1,)) if continuous else Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now = self.observation_space.sample()
        return self.now, {}

    def step(self, action):
        return self.now, self.now["a_tip"][0], True, False, {}


@pytest.mark.parametrize(("algo", "network"), [("ppo", "mlp"), ("a2c", "lstm"), ("td3", "mlp")])
def test_only_the_critic_sees_a_private_key(algo, network):
    settings = {"env_args": {"continuous": algo == "td3"}, "network": network}
    settings |= {"hide_from_policy": ["a_tip", "kind"], "critic_lr": 0.02}
    trainer = trainer_for(algo, Tipped, hidden=8, **settings)
    trainer.advance(60, until=200)
    raw = trainer.collector.segment(3)
    other = raw.like([each.clone() for each in raw.tensors()])
    other.observation[..., 0], other.observation[..., -1] = 77, 0
    policy, prepare = trainer.learner.agent.policy, trainer.learner.prepare
    assert torch.equal(policy(prepare(raw).observation), policy(prepare(other).observation))

    result = quick(algo, Tipped, steps=3000, **settings)
    agent = pgzoo.load(result)
    agent.act({"seen": [0.5, 0.5]})
    values = agent.value({"a_tip": [[2], [7]], "kind": [0, 0], "seen": np.full((2, 2), 0.5)})
    assert values == pytest.approx([2, 7], abs=0.7)
    assert [*pgzoo.export(result, "pt2").inputs] == ["seen", *["memory"] * (network == "lstm")]


def test_a_private_key_needs_a_critic():
    with pytest.raises(Refused, match="needs a critic"):
        quick("reinforce", Tipped, hide_from_policy="a_tip")


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("10 min", 600), ("1h30m", 5400)])
def test_lengths_of_time(text, seconds):
    assert seconds_in(text, "--max-time") == seconds


@pytest.mark.parametrize("text", ["0", "-5m", "1:30", "10ms", "1h30", "soon", "1,5h"])
def test_unclear_lengths_of_time_are_refused(text):
    with pytest.raises(Refused, match="length of time"):
        plan_for(max_time=text)


def test_max_time_ends_a_slow_rollout_and_a_resume_goes_on():
    class Slow(Counter):
        def step(self, action):
            time.sleep(0.002)
            return super().step(action)

    events = []
    result = quick(
        "a2c",
        Slow,
        steps=10**7,
        rollout_steps=10**4,
        envs=1,
        max_time="1.5s",
        callbacks=events.append,
    )
    assert 0 < result.steps < 10**4 and result.stopped_early and result.eval_return == 3
    assert "--max-time has passed" in notices_in(events)[0]
    assert pgzoo.resume(result, env=Slow).steps > result.steps


def test_a_moved_run_is_told_of_the_file_that_moved_with_it(monkeypatch):
    Path("old").mkdir()
    quick(env=f"{shutil.copy(ENV_FILE, 'old')}:Counter", out="old/run", eval_episodes=0)
    monkeypatch.chdir(Path("old").rename("new"))
    assert SavedRun("run", "eval").command() == "pgzoo eval run --env tiny_envs.py:Counter"
