"""On a two-step MDP, the true gradient is a finite sum. Monte Carlo estimators must match it."""

from itertools import product

import gymnasium as gym
import pytest
import torch
from gymnasium.spaces import Discrete

from tests.helpers import trainer_for

# State 0 leads to state 1 + action, where the second action ends the episode.
REWARDS = [[1.0, 0.0], [2.0, -1.0], [0.0, 4.0]]
EPISODES = 12_000


class TwoSteps(gym.Env):
    observation_space, action_space = Discrete(3), Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = 0
        return 0, {}

    def step(self, action):
        reward, over = REWARDS[self.state][action], self.state != 0
        self.state = 0 if over else 1 + action
        return self.state, reward, over, False, {}


def exact_gradient(policy):
    chance = policy.distribution(policy(torch.eye(3))).log_probs.exp().squeeze(1)
    expected_return = sum(
        chance[0, first]
        * chance[1 + first, second]
        * (REWARDS[0][first] + REWARDS[1 + first][second])
        for first, second in product((0, 1), repeat=2)
    )
    return flat(torch.autograd.grad(expected_return, list(policy.parameters())))


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


class Uneven(TwoSteps):
    """Action 0 pays 1 and ends. Action 1 pays 1.5, and then 8 steps pass with no reward."""

    def step(self, action):
        self.state += 1
        if self.state == 1:
            return 1, 1 + action / 2, not action, False, {}
        return 2, 0.0, self.state == 9, False, {}


@pytest.mark.parametrize("advantage", ["episode-return", "reward-to-go"])
@pytest.mark.parametrize("baseline", ["none", "mean", "value", "group"])
def test_episodes_of_uneven_length_do_not_bias_the_gradient(advantage, baseline):
    """The policy all but stands still, so its path is the sum of many gradients at even odds."""
    rate, count = 1e-5, 4
    trainer = trainer_for(
        "reinforce", Uneven, advantage=advantage, baseline=baseline, gamma=1, hidden=(), envs=count,
        optimizer="sgd", lr=rate, max_grad_norm=0, scale_rewards=False, lr_schedule="constant",
        steps=80_000, prepared=True,
    )  # fmt: skip
    policy = trainer.learner.agent.policy

    def preference():
        return float(policy(torch.eye(3)[:1]).detach().diff())

    before, weights = preference(), []
    while not trainer.done:
        episodes = trainer.advance(0).episodes
        weights += [float(trainer.learner.batch_weight) / sum(each.length for each in episodes)]
    # An episode's gradient on a logit is ±p (1 − p) (1.5 − 1). Two logits move, by weight and bias.
    expected = rate * count * sum(weights) * 4 * 0.125
    assert preference() - before == pytest.approx(expected, rel=0.25)
    assert count * sum(weights) / len(weights) == pytest.approx(1 / 5, rel=0.1)


@pytest.mark.parametrize(
    ("advantage", "baseline", "surrogate"),
    [
        *product(["episode-return", "reward-to-go"], ["none", "mean", "value"], ["log-prob"]),
        ("reward-to-go", "mean", "prob"),
        *product(["episode-return", "reward-to-go"], ["group"], ["log-prob"]),
    ],
)
def test_the_mean_gradient_is_the_true_one(advantage, baseline, surrogate):
    trainer = trainer_for(
        "reinforce", TwoSteps, advantage=advantage, baseline=baseline, surrogate=surrogate,
        gamma=1, hidden=(), optimizer="sgd", lr=1, max_grad_norm=0, scale_rewards=False, envs=200,
    )  # fmt: skip
    learner, policy = trainer.learner, trainer.learner.agent.policy
    learner(trainer.collector.episodes(200))  # moves the policy off uniform, and fills the baseline
    truth, before = exact_gradient(policy), flat(policy.parameters())
    learner(trainer.collector.episodes(EPISODES))
    # The loss is a mean over steps, and each episode has two.
    estimate = 2 * (flat(policy.parameters()) - before)
    assert truth.abs().max() > 0.3
    torch.testing.assert_close(estimate, truth, rtol=0, atol=0.04)


@pytest.mark.parametrize(
    "settings", [{}, {"surrogate": "prob"}, {"target_sync": "hard", "sync_every": 10**6}], ids=str
)
def test_vtrace_gives_the_true_gradient_of_a_policy_that_has_moved_on(settings):
    trainer = trainer_for(
        "reinforce", TwoSteps, advantage="vtrace", baseline="value", rho_clip=100, trace_clip=100,
        gamma=1, hidden=(), optimizer="sgd", lr=1, max_grad_norm=0, scale_rewards=False, envs=200,
        **settings,
    )  # fmt: skip
    learner, policy = trainer.learner, trainer.learner.agent.policy
    rollout = trainer.collector.episodes(3 * EPISODES)
    with torch.no_grad():
        policy.body.layers[0].bias += torch.tensor([0.5, -0.5])
        learner.parts["baseline"].critic.layers[0].bias += 2  # away from any target critic
    truth, before = exact_gradient(policy), flat(policy.parameters())
    learner(rollout)
    # The second state is met as often as the behaviour met it, so only the first's is exact.
    estimate = 2 * (flat(policy.parameters()) - before)
    torch.testing.assert_close(estimate[[0, 3]], truth[[0, 3]], rtol=0, atol=0.03)
