from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, MultiDiscrete
from torch.distributions import TanhTransform, TransformedDistribution

from pgzoo import Refused
from pgzoo_plugins.policies.normal import Normal
from pgzoo_plugins.policies.squashed_gaussian import SquashedNormal
from tests.helpers import quick, trainer_for
from tests.tiny_envs import Spaced


def distribution_for(space, batch, spread=1):
    policy = trainer_for("a2c", partial(Spaced, action_space=space)).learner.agent.policy
    width = policy(torch.zeros(1, 2)).shape[-1]
    return policy.distribution(spread * torch.randn(width).expand(batch, width))


def test_categorical_agrees_with_torch_and_never_picks_padding():
    ours = distribution_for(MultiDiscrete([2, 4]), 40_000)
    theirs = [
        torch.distributions.Categorical(logits=ours.logits[0, i, :n]) for i, n in enumerate([2, 4])
    ]
    action = ours.sample()
    for index, reference in enumerate(theirs):
        shares = action[:, index].bincount() / len(action)
        torch.testing.assert_close(shares, reference.probs, rtol=0, atol=0.01)
    expected = theirs[0].log_prob(action[:, 0]) + theirs[1].log_prob(action[:, 1])
    torch.testing.assert_close(ours.log_prob(action), expected)
    torch.testing.assert_close(ours.entropy()[0], theirs[0].entropy() + theirs[1].entropy())


def test_gaussian_agrees_with_torch():
    ours = distribution_for(Box(-1, 1, (3,)), 40_000)
    theirs = torch.distributions.Normal(ours.mean, ours.scale)
    action = ours.sample()
    torch.testing.assert_close(action.mean(0), theirs.mean[0], rtol=0, atol=0.02)
    torch.testing.assert_close(action.std(0), theirs.stddev[0], rtol=0, atol=0.02)
    torch.testing.assert_close(ours.log_prob(action), theirs.log_prob(action).sum(-1))
    torch.testing.assert_close(ours.entropy(), theirs.entropy().sum(-1))


@pytest.mark.parametrize("algo", ["spg", "ddpg"])
def test_an_untrained_policy_acts_in_the_middle(algo):
    sent = []
    trainer = trainer_for(algo, partial(Spaced, None, Box(10, 20, (1,)), sent), envs=8)
    trainer.collector.segment(200)
    assert np.mean(sent) == pytest.approx(15, abs=0.3)


@pytest.mark.parametrize("explorer", ["gaussian-noise", "ou-noise"])
def test_noise_scales_with_each_bound_and_differs_between_rows(explorer):
    sent, space = [], Box(np.float32([-1, -100]), np.float32([1, 100]))
    env = partial(Spaced, None, space, sent)
    trainer_for("ddpg", env, explorer=explorer, noise=0.2, envs=1000).collector.segment(1)
    assert np.std(sent, axis=0) == pytest.approx([0.2, 20], rel=0.1)


def test_ou_noise_is_correlated_within_an_episode_only():
    env = partial(Spaced, None, Box(-1, 1, (1,)))
    action = trainer_for("ddpg", env, noise=0.05, envs=500).collector.segment(5).action[..., 0]
    correlation = torch.corrcoef(action)
    assert correlation[2, 3] > 0.7
    assert abs(correlation[3, 4]) < 0.15  # episodes have four steps


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max])
def test_unbounded_actions(bound):
    env = partial(Spaced, None, Box(-bound, bound, (2,)))
    assert quick("spg", env).updates > 0
    with pytest.raises(Refused, match="needs finite action bounds"):
        quick("ddpg", env)


def test_a_squashed_sample_far_beyond_the_bound_keeps_its_log_probability():
    far = SquashedNormal(Normal(torch.tensor([10.0]), torch.ones(1)))
    action, log_prob = far.rsample_with_log_prob(noise=torch.zeros(1))
    assert (action.item(), log_prob.item()) == pytest.approx((1, 17.695), abs=1e-3)
    assert far.log_prob(action).item() == pytest.approx(17.695, abs=1e-3)


def test_squashed_gaussian_agrees_with_torch():
    mean, scale = torch.tensor([0.5, -1]).expand(40_000, 2), torch.tensor([0.3, 1.0])
    ours = SquashedNormal(Normal(mean, scale))
    theirs = TransformedDistribution(torch.distributions.Normal(mean, scale), TanhTransform())
    noise = torch.randn(40_000, 2)
    action, log_prob = ours.rsample_with_log_prob(noise)
    exact = (mean + scale * noise).double().tanh()
    torch.testing.assert_close(action.clamp(-1, 1), exact.float(), atol=1e-4, rtol=0)
    for found in (log_prob, ours.log_prob(action)):
        torch.testing.assert_close(found, theirs.log_prob(exact).sum(-1).float(), atol=0.01, rtol=0)
    assert ours.entropy()[0].item() == pytest.approx(-log_prob.mean().item(), abs=0.02)


@pytest.mark.parametrize("space", [MultiDiscrete([2, 4]), Box(-1, 1, (3,))])
def test_kl_is_the_mean_log_ratio(space):
    one, other = (distribution_for(space, 100_000, spread) for spread in (1, 0.3))
    action = one.sample()
    ratio = (one.log_prob(action) - other.log_prob(action)).mean()
    assert 0.01 < one.kl(other)[0].item() == pytest.approx(ratio.item(), rel=0.05)


def test_epsilon_falls_to_its_final_share():
    trainer = trainer_for("dqn", Spaced, envs=2000, epsilon=0.2, epsilon_steps=4000)
    rollout = trainer.collector.segment(4)
    off_greedy = rollout.action[..., 0] != rollout.policy_output.argmax(-1)
    assert (2 * off_greedy.float().mean(1)).tolist() == pytest.approx([1, 0.6, 0.2, 0.2], abs=0.07)


@pytest.mark.parametrize("squash", [False, True])
def test_rsample_is_like_torchs(squash):
    mean = torch.zeros(5, 2, requires_grad=True)
    normal = Normal(mean, torch.ones(2))
    distribution = SquashedNormal(normal) if squash else normal
    samples = distribution.rsample((3, 4))
    assert (distribution.rsample().shape, samples.shape) == ((5, 2), (3, 4, 5, 2))
    (slopes,) = torch.autograd.grad(samples.sum(), mean)
    torch.testing.assert_close(slopes, (1 - squash * samples**2).sum((0, 1)))
