"""Every form of environment gives the same kind of experience: true steps, each once."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete
from gymnasium.vector import AutoresetMode
from pettingzoo.utils import parallel_to_aec

import pgzoo
from pgzoo import Refused, RunFailed
from pgzoo.training.evaluation import Scorer
from tests.batched_envs import FORMS, OnTorch, Stamped, Team, vector
from tests.helpers import notices_in, plan_for, quick, trainer_for
from tests.tiny_envs import Counter, Doors, Faulty

each_form = pytest.mark.parametrize("form", FORMS)
each_mode = pytest.mark.parametrize("mode", AutoresetMode)
GAPPED = {**{mode.name: partial(vector, mode) for mode in AutoresetMode}}
GAPPED["team"] = lambda single: partial(Team, single)


def steps_of(rollout):
    """Checks them, and returns each one's episode and place in it."""
    name, length, index = rollout.observation.unbind(-1)
    assert torch.equal(rollout.next_observation, rollout.observation + torch.tensor([0, 0, 1]))
    assert torch.equal(rollout.step, index.long())
    assert torch.all(rollout.reward == 1)
    last = index + 1 == length
    assert torch.equal(rollout.terminated, last & (length % 2 == 1))
    assert torch.all(rollout.truncated[last & (length % 2 == 0)])
    goes_on = rollout.continues[:-1]
    assert torch.equal(rollout.observation[1:][goes_on], rollout.next_observation[:-1][goes_on])
    return [*zip(name.flatten().tolist(), index.flatten().tolist(), strict=True)]


@each_form
@pytest.mark.parametrize("length", [1, 7])
def test_segments_hold_only_true_steps_and_lose_none(form, length):
    collector = trainer_for("a2c", FORMS[form], prepared=form == "tensor", envs=6).collector
    rollouts = (collector.segment(length) for _ in range(70 // length))
    seen = [step for rollout in rollouts for step in steps_of(rollout)]
    assert len(set(seen)) == len(seen) == collector.steps == 420
    # Fewer than a row's steps may be waiting for the next rollout.
    assert len({(name, index - 1) for name, index in seen if index} - set(seen)) < 6


@each_form
def test_whole_episodes_are_whole(form):
    collector = trainer_for("reinforce", FORMS[form], envs=6).collector
    for _ in range(3):
        rollout = collector.episodes(9)
        assert len(set(steps_of(rollout))) == len(rollout.reward)
        assert rollout.observation[rollout.step == 0][:, 1].sum() == len(rollout.reward)
        assert (rollout.step == 0).sum() == 9


@each_form
def test_replay_sums_rewards_within_one_episode(form):
    trainer = trainer_for("dqn", FORMS[form], envs=6, n_step=3, warmup_steps=999, gamma=0.5)
    trainer.advance(60, until=300)
    batch = trainer.feed.ring.read(np.arange(100, 228))
    moved = batch.next_observation - batch.observation
    assert not moved[:, :2].any()
    assert set(moved[:, 2].tolist()) == {1, 2, 3}
    assert torch.equal(batch.discount, 0.5 ** moved[:, 2])
    assert torch.equal(batch.reward, 2 - 2 * batch.discount)


@pytest.mark.parametrize("form", ["NEXT_STEP", "team"])
def test_a_memory_is_the_one_that_acted_even_in_a_filled_gap(form):
    trainer = trainer_for("a2c", FORMS[form], envs=6, network="lstm", hidden=8)
    for _ in range(3):
        batch = trainer.learner.prepare(trainer.collector.segment(9))
    again = trainer.learner.agent.policy(batch.observation)
    torch.testing.assert_close(again, batch.policy_output, atol=1e-7, rtol=1e-4)


@each_form
@pytest.mark.parametrize("algo", ["reinforce", "ppo", "dqn"])
def test_a_run_meets_its_budget_repeats_and_resumes(form, algo):
    first, second = (quick(algo, FORMS[form], envs=3, steps=203) for _ in range(2))
    assert first.steps == 203
    assert (first.weights_sha256, first.eval_returns) == (
        second.weights_sha256,
        second.eval_returns,
    )
    events = []
    assert pgzoo.resume(first.run_dir, 300, env=FORMS[form], callbacks=events.append).steps == 300
    assert ("inexact" in str(notices_in(events))) == (form not in ("single", "tensor"))


def test_the_return_of_a_game_is_the_mean_over_its_agents():
    lengths = iter([1, 2, 6] * 99)
    result = quick("a2c", lambda: Team(lambda: Counter(next(lengths))), eval_episodes=5)
    assert (result.train_return, result.eval_returns) == (3, [3] * 5)


@pytest.mark.parametrize("form", GAPPED)
def test_endless_episodes_are_cut_at_the_cap(form):
    trainer = trainer_for("reinforce", GAPPED[form](partial(Counter, 0)), envs=3, episode_cap=7)
    assert trainer.collector.episodes(6).step.flatten().tolist() == [*range(7)] * 6
    evaluation = Scorer(trainer.plan, trainer.learner.agent).score(5)
    assert (evaluation.returns, evaluation.cut_episodes) == ([7] * 5, 5)


@pytest.mark.parametrize("form", GAPPED)
@pytest.mark.parametrize("source", ["info", "observation"])
def test_masks_are_obeyed(form, source):
    assert quick("a2c", GAPPED[form](partial(Doors, source)), steps=200).eval_return >= 0


def test_a_lost_last_observation_is_the_one_before_and_is_mentioned():
    trainer = trainer_for("a2c", partial(OnTorch, key="other"), envs=4)
    rollout = trainer.collector.segment(12)
    ended = rollout.terminated | rollout.truncated
    assert torch.equal(rollout.next_observation[ended], rollout.observation[ended])
    assert "final_obs" in trainer.advance(0).notices[0]


@each_mode
@pytest.mark.parametrize(
    ("fault", "message"), [("raise", "the pump"), ("nan-reward", "NaN or infinite reward")]
)
def test_a_fault_is_named_with_its_environment(mode, fault, message):
    with pytest.raises(RunFailed, match=f"'<lambda>' .*{message}"):
        quick("a2c", vector(mode, partial(Faulty, fault)), envs=2)


def test_an_undeclared_autoreset_mode_is_refused():
    class Silent(OnTorch):
        def __init__(self, num_envs):
            super().__init__(num_envs)
            self.auto_reset = False

    with pytest.raises(Refused, match=r"'Silent'.*autoreset_mode"):
        plan_for("a2c", Silent)


def test_a_vector_environment_of_a_fixed_size_sets_envs():
    assert quick("a2c", lambda: OnTorch(5), eval_episodes=3).episodes > 50
    assert plan_for("a2c", lambda: OnTorch(5)).options["envs"] == 5
    with pytest.raises(Refused, match="always has 5 copies"):
        plan_for("a2c", lambda: OnTorch(5), envs=4)


def test_turns_and_unlike_agents_are_refused():
    class Unlike(Team):
        def action_space(self, agent):
            return Discrete(2 + (agent == "c"))

    class InTurns(Team):
        metadata, render_mode = {}, None

    with pytest.raises(Refused, match=r"one action_space.*'c' has Discrete\(3\)"):
        plan_for("ppo", Unlike)
    with pytest.raises(Refused, match="take turns"):
        plan_for("ppo", lambda: parallel_to_aec(InTurns()))


@pytest.fixture
def registered():
    def both(num_envs, length=3):
        return vector(AutoresetMode.NEXT_STEP, partial(Counter, length))(num_envs)

    gym.register("Both-v0", Counter, vector_entry_point=both)
    gym.register("OnlyVector-v0", vector_entry_point=vector(AutoresetMode.DISABLED, Stamped))
    yield
    del gym.registry["Both-v0"], gym.registry["OnlyVector-v0"]


@pytest.mark.parametrize("name", ["Both-v0", "gymnasium:Both-v0"])
def test_an_ids_vector_form_takes_the_arguments(registered, name):
    trainer = trainer_for("a2c", name, env_args=["length=5"])
    assert trainer.envs.has_gaps
    assert {length for _, length, _ in trainer.advance(60, until=200).episodes} == {5}
    assert quick("a2c", "OnlyVector-v0").eval_return >= 1


@pytest.mark.parametrize(
    ("name", "settings", "why"),
    [
        ("Both-v0", {"env_args": ["ending=both"]}, "ending"),
        ("Both-v0", {"envs": 4}, "--envs 8"),
        ("Both-v0", {"env_processes": 2}, "--env-processes"),
        ("CartPole-v1", {"wrappers": ["TimeAwareObservation"]}, "wrappers"),
        ("Pendulum-v1", {"env_args": ["render_mode=rgb_array"]}, "no render_mode"),
    ],
)
def test_a_batched_form_is_never_dropped_silently(registered, name, settings, why):
    plan = plan_for("a2c", name, **settings)
    assert not plan.options["native_envs"]
    assert why in plan.notes[0]


@each_form
def test_it_passes_the_checks_of_an_environment(form):
    checked = pgzoo.check_env(FORMS[form])
    assert checked.passed, checked
