"""On the two-step MDP there are four episodes, so every moment of an estimator is a finite sum."""

from itertools import product
from pathlib import Path

import pytest
import torch

import pgzoo
from pgzoo import tags
from pgzoo.run_folder.reader import SavedRun
from tests.plugins.test_exact_gradient import REWARDS, TwoSteps, exact_gradient, flat

WRONG_VALUES = torch.tensor([1.0, 3.0, -1.0])
EPISODES = 4


class WrongCritic(pgzoo.Baseline):
    def forward(self, rollout):
        return rollout.observation @ WRONG_VALUES

    def bootstrap(self, rollout, value):
        return value, rollout.next_observation @ WRONG_VALUES


def myopic(rollout, value, next_value):
    return rollout.reward - value, rollout.reward


class Plugin:
    @pgzoo.hookimpl
    def pgzoo_baselines(self):
        return [pgzoo.PartSpec("wrong", "Fixed", WrongCritic, provides=[tags.VALUE_FUNCTION])]

    @pgzoo.hookimpl
    def pgzoo_advantages(self):
        return [pgzoo.PartSpec("myopic", "The next reward alone", myopic)]


def exact_moments(policy, advantage, baseline, factor):
    """The variance and the bias of a batch's gradient, and its mean cosine with the true one."""
    log_probs = policy.distribution(policy(torch.eye(3))).log_probs.squeeze(1)
    values = WRONG_VALUES * (baseline == "wrong") / factor  # a critic is in scaled units
    chances, gradients = [], []
    for first, second in product((0, 1), repeat=2):
        early, late = REWARDS[0][first], REWARDS[1 + first][second]
        targets = {
            "episode-return": [early + late, early + late],
            "reward-to-go": [early + late, late],
            "td": [early + values[1 + first], late],
            "myopic": [early, late],
        }[advantage]
        taken = torch.stack([log_probs[0, first], log_probs[1 + first, second]])
        objective = (torch.tensor(targets) - values[[0, 1 + first]]) @ taken
        gradients.append(
            flat(torch.autograd.grad(objective, policy.parameters(), retain_graph=True))
        )
        chances.append(taken.detach().sum().exp())
    batches = torch.cartesian_prod(*[torch.arange(4)] * EPISODES)
    chance, gradient = (
        torch.stack(chances)[batches].prod(1),
        torch.stack(gradients)[batches].mean(1),
    )
    mean, truth = chance @ gradient, exact_gradient(policy)
    variance = chance @ (gradient - mean).square().sum(1)
    cosine = chance @ torch.cosine_similarity(gradient, truth[None])
    return float(variance), float((mean - truth).norm()), float(cosine)


def test_the_known_bias_and_variance_are_found():
    # Its rewards are scaled and its policy is not uniform, as in any trained run.
    run = pgzoo.train("reinforce", TwoSteps, steps=300, gamma=1, hidden=(), lr=0.03).run_dir
    policy = pgzoo.load(run).policy
    squares, steps = SavedRun(run, "eval").read("latest")["learner"]["reward_scaler.totals"]
    factor = float(steps / squares) ** 0.5
    assert factor < 0.7
    result = pgzoo.gradients(
        run, env=TwoSteps, plugins=[Plugin()], episodes=EPISODES, fit_updates=0,
        advantage="episode-return,reward-to-go,td,myopic", baseline="none,wrong",
        batches=1000, reference_batches=2000,
    )  # fmt: skip
    assert [skipped.label for skipped in result.skipped] == ["td baseline=none"] and len(
        result.rows
    ) == 7
    length = float(exact_gradient(policy).norm())
    assert result.length.low < length < result.length.high
    for row in result.rows:
        variance, bias, cosine = exact_moments(policy, row.advantage, row.baseline, factor)
        assert (bias > 0.2 * length) == (row.advantage in ("td", "myopic"))
        assert row.bias.low - 1e-6 <= bias <= row.bias.high < bias + 0.2 * length
        assert row.variance.value == pytest.approx(variance, rel=0.1)
        assert abs(row.variance.value - variance) < 1.5 * (row.variance.high - row.variance.value)
        assert row.cosine.value == pytest.approx(cosine, abs=0.05)


def test_a_fitted_critic_cuts_the_variance_of_a_fresh_policy(pgzoo_cli):
    flags = "--advantage reward-to-go --baseline none,value --hidden 16 --fit-updates 100"
    outcome = pgzoo_cli(
        "gradients", *flags.split(), "--batches", 60, "--reference-batches", 60, "--json"
    )
    none, value = outcome.json["rows"]
    assert value["variance"] < none["variance"] / 1.5 and value["cosine"] > none["cosine"]
    assert none["bias_low"] == value["bias_low"] == 0
    assert Path(outcome.json["folder"], "gradients.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--algo ddpg", "ddpg uses none"),
        ("--env CartPole-v1,Acrobot-v1", "not --env"),
        ("--vary lr=0.1,0.2", "not --lr"),
        ("--feed segments", "whole episodes"),
        ("--batches 3", "at least 40"),
        ("nowhere", "is not a pgzoo run"),
    ],
)
def test_what_cannot_be_measured_is_refused(pgzoo_cli, flags, message):
    outcome = pgzoo_cli("gradients", *flags.split())
    assert outcome.status == 2 and message in outcome.stderr


def test_a_runs_code_must_be_named_again_and_its_policy_cannot_change(pgzoo_cli):
    run = pgzoo.train("a2c", TwoSteps, steps=64, eval_episodes=0).run_dir
    assert "name it again" in pgzoo_cli("gradients", run).stderr
    with pytest.raises(pgzoo.Refused, match="--hidden cannot go with it"):
        pgzoo.gradients(run, env=TwoSteps, hidden=4)
