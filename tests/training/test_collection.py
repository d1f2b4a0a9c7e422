from functools import partial
from itertools import cycle

import pytest

from pgzoo.training.evaluation import Scorer
from tests.helpers import quick, trainer_for
from tests.tiny_envs import Counter


@pytest.mark.parametrize("reuse_array", [False, True])
@pytest.mark.parametrize("feed", ["segment", "episodes"])
def test_a_rollout_holds_the_true_next_observation(reuse_array, feed):
    collector = trainer_for("a2c", partial(Counter, reuse_array=reuse_array), envs=1).collector
    rollout = collector.segment(6) if feed == "segment" else collector.episodes(2)
    assert rollout.observation.flatten().tolist() == [0, 1, 2, 0, 1, 2]
    assert rollout.next_observation.flatten().tolist() == [1, 2, 3, 1, 2, 3]
    assert rollout.step.flatten().tolist() == [0, 1, 2, 0, 1, 2]
    assert rollout.truncated.flatten().tolist() == [False, False, True] * 2
    assert not rollout.terminated.any()
    assert collector.steps == 6


def test_reported_returns_are_raw():
    report = trainer_for("a2c", Counter, envs=1, steps=9).advance(60)
    assert [episode.total_reward for episode in report.episodes] == [3, 3, 3]


def uneven():
    lengths = cycle([1, 10])
    return lambda: Counter(next(lengths))


@pytest.mark.parametrize("episodes", [2, 6])
def test_evaluation_does_not_favour_short_episodes(episodes):
    trainer = trainer_for("a2c", uneven(), envs=2)
    assert Scorer(trainer.plan, trainer.learner.agent).score(episodes).eval_return == 5.5


def test_episodes_of_uneven_length_are_packed_whole():
    rollout = trainer_for("reinforce", uneven(), envs=2).collector.episodes(4)
    assert rollout.observation.flatten().tolist() == [*range(10), *range(10), 0, 0]
    assert rollout.truncated.sum() == 4


@pytest.mark.parametrize("algo", ["reinforce", "a2c", "ddpg"])
@pytest.mark.parametrize("steps", [3, 403])
def test_the_budget_is_met_exactly(algo, steps):
    assert quick(algo, steps=steps, envs=8).steps == steps
