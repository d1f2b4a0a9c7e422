"""Known answers for the parts of tqc, crossq, td7 and pqn."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from scipy.signal import welch
from torch.nn.functional import huber_loss

from pgzoo import ActionLayout
from pgzoo.authoring.checks.tasks import Clock
from pgzoo_plugins.critics.quantile import QuantileCritics
from pgzoo_plugins.explorers.coloured import ColouredNoise
from tests.helpers import quick, rollout_of, trainer_for
from tests.plugins.test_updaters import make_constant, one_transition
from tests.tiny_envs import Spaced

DIAL = partial(Spaced, None, Box(-1, 1, (1,)))


def quantile_critics(count, quantiles, truncate=0.0, kappa=0.3):
    return QuantileCritics(
        lambda *_, gain: torch.nn.Identity(), 1, count, quantiles, truncate, kappa
    )


def test_the_quantile_loss_and_its_gradient_are_the_papers():
    estimate, target = torch.randn(5, 7, requires_grad=True), torch.randn(9, 7)
    ours = quantile_critics(1, 5).loss(estimate, target)
    gap, levels = target[:, None] - estimate, torch.tensor([0.1, 0.3, 0.5, 0.7, 0.9])[:, None]
    huber = huber_loss(gap, torch.zeros_like(gap), "none", 0.3) / 0.3
    theirs = ((levels - (gap < 0).float()).abs() * huber).mean((0, 1))
    gradients = [torch.autograd.grad(each @ torch.arange(7.0), estimate) for each in (ours, theirs)]
    torch.testing.assert_close((ours, gradients[0]), (theirs, gradients[1]))


def test_targets_drop_the_highest_quantiles_of_all_critics_together():
    critics = quantile_critics(2, 3, truncate=1 / 3)
    estimates = [torch.tensor([[9.0], [1], [8]]), torch.tensor([[4.0], [2], [3]])]
    assert critics.future(estimates).flatten().tolist() == [1, 2, 3, 4]
    assert critics.worth(estimates) == 4.5


def test_crossq_takes_its_statistics_from_both_steps_once():
    learner = trainer_for("crossq", DIAL, hidden=4, scale_observations=False).learner
    batch = one_transition()
    batch = batch.like([each.repeat_interleave(6, 0) for each in batch.tensors()])
    batch.next_observation += 1
    critic, seen = learner.updater.critics.each[0], []
    critic.norms[0].register_forward_hook(lambda m, x, _: seen.append((m.training, len(x[0]))))
    learner(batch)
    assert seen == [(True, 12), (False, 6)]


def test_td7_keeps_three_generations_of_its_encoder_and_clips_to_what_it_has_seen():
    learner = trainer_for("td7", DIAL, hidden=(), sync_every=2, scale_rewards=False).learner
    updater, batch = learner.updater, one_transition()
    for critic in updater.target_critics.each:
        make_constant(critic, 50)

    def weights():
        encoders = (updater.encoder, updater.policy.encoder, updater.target_policy.encoder)
        return [encoder.pair.layers[0].weight.clone() for encoder in encoders]

    learner(batch)
    assert updater.seen.tolist() == [0, 1]  # the reward alone, since Q′ was clipped to 0
    for _ in range(3):
        learner(batch)
    trained, frozen, target = weights()
    learner(batch)
    assert torch.equal(target, frozen) and not torch.equal(trained, frozen)
    torch.testing.assert_close(weights()[1:], [trained, frozen], rtol=0, atol=0)


def test_loss_adjusted_priorities_have_a_floor():
    feed = trainer_for("td7", DIAL, small_error=0.5, priority_exponent=0.5).feed
    assert feed.priorities(np.array([0, 0.4, 2, 8])).tolist() == [1, 1, 2, 4]


def test_pqn_regresses_on_the_lambda_return_of_the_best_values():
    updater = trainer_for("pqn", Spaced, hidden=(), gamma=0.5, gae_lambda=0.5).learner.updater
    make_constant(updater.policy.body, [2, 8])
    rollout = rollout_of([1, 2, 4, 6], terminated=[1])
    rollout.observation = rollout.next_observation = torch.zeros(4, 1, 2)
    expected = [1 + (4 + 2 / 2) / 2, 2, 4 + (4 + 10 / 2) / 2, 6 + 8 / 2]
    assert updater.begin(rollout)["target"].flatten().tolist() == expected


@pytest.mark.parametrize("colour", [0.5, 1, 1.5])
def test_coloured_noise_has_its_slope_and_a_deviation_of_1_and_begins_afresh(colour):
    noise = ColouredNoise(ActionLayout(Box(-1, 1, (1,))), 300, colour)
    draws = torch.stack([noise.draw(torch.full([300], step % 1000)) for step in range(1001)])[
        ..., 0
    ]
    frequency, power = welch(draws[:1000].T.numpy(), nperseg=500)
    band = (frequency > 0.005) & (frequency < 0.1)
    slope, _ = np.polyfit(np.log(frequency[band]), np.log(power.mean(0)[band]), 1)
    assert slope == pytest.approx(-colour, abs=0.2) and draws.std() == pytest.approx(1, abs=0.08)
    assert abs(np.corrcoef(draws[-2:])[0, 1]) < 0.2


@pytest.mark.parametrize(("floor", "rises"), [(0.6, True), (0.1, False)])
def test_a_least_entropy_acts_only_from_below(floor, rises):
    settings = {"baseline": "none", "min_entropy": floor, "hidden": ()}
    learner = trainer_for("reinforce", Spaced, **settings).learner
    make_constant(body := learner.agent.policy.body, [0, 2])  # an entropy of 0.37
    rollout = rollout_of([0, 0], terminated=[1])
    rollout.observation = rollout.next_observation = rollout.policy_output = torch.zeros(2, 1, 2)
    rollout.action = rollout.action.long()
    learner(rollout)
    assert (body.layers[0].bias[1] < 2) == rises


@pytest.mark.parametrize("floor", [0.6, "none"])
def test_ppo_commits_only_as_far_as_its_least_entropy_lets_it(floor):
    result = quick("ppo", partial(Clock, False), steps=3000, lr=0.02, entropy=0, min_entropy=floor)
    *_, last = (row["entropy"] for row in result.metrics if "entropy" in row)
    assert last > 0.25 if floor == 0.6 else last < 0.1
