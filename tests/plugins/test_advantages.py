from functools import partial

import pytest
import torch

from pgzoo import discounted_sum
from pgzoo.learning.synthetic_batches import trial_batch
from pgzoo_plugins.advantages.episode_return import episode_return
from pgzoo_plugins.advantages.gae import gae
from pgzoo_plugins.advantages.n_step import n_step_return
from pgzoo_plugins.advantages.reward_to_go import reward_to_go
from pgzoo_plugins.advantages.td import td
from tests.helpers import column, rollout_of, trainer_for

MULTI_STEP = [reward_to_go, partial(n_step_return, n_step=None), partial(gae, gae_lambda=1)]
BOOTSTRAPPING = [*MULTI_STEP, td, partial(n_step_return, n_step=2), partial(gae, gae_lambda=0.5)]


def estimate(estimator, rollout, gamma, value=None, next_value=None):
    zeros = [0] * len(rollout.reward)
    advantage, target = estimator(
        rollout, column(value or zeros), column(next_value or value or zeros), gamma=gamma
    )
    return advantage.flatten().tolist(), target.flatten().tolist()


@pytest.mark.parametrize(
    ("rewards", "totals", "to_go"),
    [([5, 0, -2], [3, 3, 3], [3, -2, -2]), ([-5, 0, -2], [-7, -7, -7], [-7, -2, -2])],
)
def test_monte_carlo_credit(rewards, totals, to_go):
    rollout = rollout_of(rewards, terminated=[2])
    assert estimate(episode_return, rollout, 1)[0] == totals
    assert estimate(reward_to_go, rollout, 1)[0] == to_go


@pytest.mark.parametrize("estimator", [episode_return, reward_to_go])
def test_discounting(estimator):
    first = estimate(estimator, rollout_of([1, 3, -5], terminated=[2]), 0.9)[0][0]
    assert first == pytest.approx(1 + 3 * 0.9 - 5 * 0.9**2)


def test_episode_return_keeps_episodes_apart():
    rollout = rollout_of([1, 2, 10, 100, 200], terminated=[1, 2], truncated=[4])
    assert estimate(episode_return, rollout, 1, value=[1] * 5) == (
        [2, 2, 9, 299, 299],
        [3, 3, 10, 300, 300],
    )


@pytest.mark.parametrize("estimator", MULTI_STEP)
def test_truncation_bootstraps_and_cuts_the_trace(estimator):
    rollout = rollout_of([1, 1, 1, 1], truncated=[1, 3])
    assert estimate(estimator, rollout, 0.5, value=[10] * 4)[0] == [-6, -4, -6, -4]


@pytest.mark.parametrize("estimator", BOOTSTRAPPING)
def test_the_next_episode_does_not_leak_back(estimator):
    rollout = rollout_of([0, 0], truncated=[0])
    assert estimate(estimator, rollout, 1, value=[1, 100])[0][0] == 0


@pytest.mark.parametrize("estimator", BOOTSTRAPPING)
def test_termination_wins_over_truncation(estimator):
    rollout = rollout_of([1], terminated=[0], truncated=[0])
    assert estimate(estimator, rollout, 0.9, value=[10])[1] == [1]


@pytest.mark.parametrize("estimator", BOOTSTRAPPING)
def test_a_segments_end_bootstraps(estimator):
    assert estimate(estimator, rollout_of([1]), 0.5, value=[3], next_value=[10]) == ([3], [6])


def test_n_step_stops_after_n_rewards():
    two_step = partial(n_step_return, n_step=2)
    _, target = estimate(two_step, rollout_of([1, 2, 4, 8]), 1, next_value=[100, 200, 300, 400])
    assert target == [203, 306, 412, 408]


@pytest.mark.parametrize("length", [1, 2, 3, 8, 37])
def test_identities_between_estimators(length):
    ends = torch.rand(2, length) < 0.15
    rollout = rollout_of(
        torch.randn(length).tolist(), *(e.nonzero().flatten().tolist() for e in ends)
    )
    value = torch.randn(length, 1)
    next_value = torch.where(rollout.continues, value.roll(-1, 0), torch.randn(length, 1))
    inputs = (rollout, value, next_value)
    one_step, whole = td(*inputs, gamma=0.9), reward_to_go(*inputs, gamma=0.9)
    torch.testing.assert_close(gae(*inputs, gamma=0.9, gae_lambda=0), one_step)
    torch.testing.assert_close(gae(*inputs, gamma=0.9, gae_lambda=1), whole)
    torch.testing.assert_close(n_step_return(*inputs, gamma=0.9, n_step=1), one_step)


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 16, 17, 300])
def test_discounted_sum_solves_its_recurrence(length):
    terms, discounts = torch.randn(length, 3), torch.rand(length, 3)
    sums = discounted_sum(terms, discounts)
    following = torch.cat((sums[1:], torch.zeros(1, 3)))
    torch.testing.assert_close(sums, terms + discounts * following)


def test_vtrace_is_the_papers_sum():
    trainer = trainer_for("impala", runner="sync", gamma=0.9, rho_clip=1.5, trace_clip=0.8)
    learner = trainer.learner
    rollout = learner.prepare(trial_batch(learner.agent, (6, 1)))
    rollout.terminated[:] = rollout.truncated[:] = False
    ratio, values = column([0.5, 2, 1.2, 0.1, 3, 1]), torch.randn(7, 1)
    rollout.log_prob = rollout.log_prob - ratio.log()
    with torch.no_grad():
        advantage, target = learner.parts["advantage"](rollout, values[:-1], values[1:])
    rho, c = ratio.clamp(max=1.5), ratio.clamp(max=0.8)
    delta = rho * (rollout.reward + 0.9 * values[1:] - values[:-1])
    v = values.clone()
    for s in range(6):
        v[s] += sum(0.9 ** (t - s) * c[s:t].prod() * delta[t] for t in range(s, 6))
    torch.testing.assert_close(target, v[:-1])
    torch.testing.assert_close(advantage, rho * (rollout.reward + 0.9 * v[1:] - values[:-1]))
