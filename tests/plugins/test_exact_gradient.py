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
