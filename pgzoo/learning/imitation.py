"""Behaviour cloning, for any policy."""

from dataclasses import replace

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.learning.learner import Learner
from pgzoo.learning.reward_scaler import SURPRISE
from pgzoo.parts.batches import Rollout, discounted_sum
from pgzoo.parts.modes import LearningModes
from pgzoo.planning.plan import Plan

_SAMPLES, _RATE = 256, 3e-3
_FEWEST_UPDATES, _MOST_UPDATES, _EPOCHS = 1000, 20_000, 10
# The clone must still explore. So it keeps this spread, in half-ranges, and some entropy, and stays
# off the bounds, where a squashed action has no gradient.
_SPREAD, _ENTROPY, _REACH = 0.2, 0.2, 0.95


def imitate(plan: Plan, learner: Learner, demos: Rollout) -> None:
    """The scaling is taken from the demonstrations too."""
    agent, count = learner.agent, len(demos.reward)
    _adopt_scaling(plan, learner, demos)
    weights = [each for each in agent.parameters() if each.requires_grad]
    optimizer, modes = torch.optim.Adam(weights), LearningModes(agent)
    length = min(agent.horizon, count)
    updates = min(max(_EPOCHS * count // _SAMPLES, _FEWEST_UPDATES), _MOST_UPDATES)
    steps = replace(demos, next_observation=demos.next_observation[..., :0]).tensors()
    for update in range(updates):
        picks = torch.randint(count - length + 1, (max(1, _SAMPLES // length),))
        batch = demos.like([each[picks + torch.arange(length)[:, None], 0] for each in steps])
        with modes.on(batch.reward.numel()):
            _loss(plan, learner, batch).mean().backward()  # type: ignore[no-untyped-call]
        optimizer.param_groups[0]["lr"] = _RATE * (1 - update / updates)
        optimizer.step()
        optimizer.zero_grad()


def _loss(plan: Plan, learner: Learner, batch: Rollout) -> Tensor:
    policy, actions, action = learner.agent.policy, plan.spaces.actions, batch.action
    distribution = policy.distribution(policy(learner.observe(batch)[0]))
    if own := getattr(distribution, "imitation_loss", None):
        loss: Tensor = own(action)
        return loss
    if actions.discrete:
        return -distribution.log_prob(action) - _ENTROPY * distribution.entropy()
    is_free = torch.tensor([False] * len(actions.counts) + [True] * len(actions.bounded))
    is_bounded = torch.tensor([False] * len(actions.counts) + actions.bounded)
    action = torch.where(is_bounded, action.clamp(-_REACH, _REACH), action)
    loss = ((distribution.mode() - action) * is_free).square().sum(-1) / _SPREAD**2
    if plan.provides(tags.STOCHASTIC_POLICY):
        noisy = action + _SPREAD * torch.randn_like(action) * is_free
        loss = loss - distribution.log_prob(
            torch.where(is_bounded, noisy.clamp(-0.99, 0.99), noisy)
        )
    return loss


def _adopt_scaling(plan: Plan, learner: Learner, demos: Rollout) -> None:
    for rows in demos.observation[:, 0].split(4096):  # type: ignore[no-untyped-call]
        learner.agent.encoder.observe(rows.numpy())
    if plan.options["scale_rewards"]:
        reward = demos.reward.double()
        second, largest = (
            torch.cat((reward.flatten().abs(), reward.new_zeros(2))).topk(2)[0].sort()[0]
        )
        reward = reward.clamp(-SURPRISE * second, SURPRISE * second)
        discounts = plan.options["gamma"] * (demos.step > 0)
        squares = discounted_sum(reward.flip(0), discounts.flip(0)).square().sum()
        learner.reward_scaler.observe(float(squares), len(reward), float(second), float(largest))
