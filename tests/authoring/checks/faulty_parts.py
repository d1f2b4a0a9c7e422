"""A plugin whose parts each have one deliberate fault."""

import random

import torch
from torch import nn

import pgzoo
from pgzoo import discounted_sum, register, tags
from pgzoo_plugins.advantages.gae import gae
from pgzoo_plugins.feeds.segments import Segments
from pgzoo_plugins.policies.categorical import Categorical, CategoricalPolicy


def estimator(name):
    return register("advantage", name, provides=[tags.BOOTSTRAP], requires=[tags.VALUE_FUNCTION])


def sound(*inputs):
    return gae(*inputs, gamma=0.99, gae_lambda=0.9)


@estimator("leaking-trace")
def leaking(rollout, value, next_value):
    delta = rollout.reward + 0.99 * next_value * ~rollout.terminated - value
    advantage = discounted_sum(delta, 0.9 * ~rollout.terminated)
    return advantage, advantage + value


@estimator("truncation-as-terminal")
def truncation_as_terminal(rollout, value, next_value):
    return sound(rollout, value, next_value * ~rollout.truncated)


@estimator("immortal")
def immortal(rollout, value, next_value):
    target = rollout.reward + 0.99 * next_value
    return target - value, target


@estimator("extra-dimension")
def extra_dimension(*inputs):
    advantage, target = sound(*inputs)
    return advantage.unsqueeze(-1), target


@estimator("double-precision")
def double_precision(*inputs):
    return tuple(tensor.double() for tensor in sound(*inputs))


@estimator("wrong-signature")
def wrong_signature(rollout):
    return rollout.reward, rollout.reward


@estimator("in-place")
def in_place(rollout, value, next_value):
    return sound(rollout, value, next_value.mul_(0.9))


@estimator("reversed-sign")
def reversed_sign(*inputs):
    advantage, target = sound(*inputs)
    return -advantage, target


@estimator("own-generator")
def own_generator(*inputs):
    advantage, target = sound(*inputs)
    return advantage * (1 + 1e-6 * random.SystemRandom().random()), target


@register("baseline", "unsaved-state")
class Unsaved(pgzoo.Baseline):
    mean = 0.0

    def forward(self, rollout):
        return torch.full_like(rollout.reward, self.mean)

    def fit(self, rollout, value, target):
        self.mean = 0.9 * self.mean + 0.1 * target.mean().item()


@register("baseline", "peeking")
class Peeking(pgzoo.Baseline):
    def forward(self, rollout):
        return rollout.reward / 2


@register("baseline", "broadcasting", provides=[tags.VALUE_FUNCTION])
class Broadcasting(pgzoo.Baseline):
    lr = 1e-3

    def __init__(self, network):
        super().__init__()
        self.critic = network(1)

    def forward(self, rollout):
        return self.critic(rollout.observation).squeeze(-1)

    def fit(self, rollout, value, target):
        return (value.reshape(-1, 1) - target.flatten()).square().mean()


@register("target-sync", "reversed-copy", requires=[tags.BOOTSTRAP])
class ReversedCopy(pgzoo.TargetSync):
    def blend(self, target, online):
        online.copy_(target)


def discrete_policy(name):
    return register(
        "policy", name, provides=[tags.STOCHASTIC_POLICY], requires=[tags.DISCRETE_ACTIONS]
    )


@discrete_policy("detached-layer")
class Detached(CategoricalPolicy):
    def __init__(self, network, observations, actions):
        super().__init__(network, observations, actions)
        self.first = nn.Linear(2, 2)

    def forward(self, observation):
        return self.body(self.first(observation).detach())


@discrete_policy("wrong-density")
class WrongDensity(CategoricalPolicy):
    def distribution(self, output):
        distribution = super().distribution(output)
        distribution.sample = Categorical(2 * distribution.logits).sample
        return distribution


@register("explorer", "shared-noise", requires=[tags.DETERMINISTIC_POLICY])
def shared_noise(distribution, step):
    return distribution.mode() + 0.2 * torch.randn(())


@register("network", "mixing-rows")
def mixing_rows(outputs, extra_inputs=0, gain=1.0, *, observations):
    class Centred(nn.Linear):
        def forward(self, features):
            return super().forward(features - features.mean())

    return Centred(observations.size + extra_inputs, outputs)


@register("feed", "false-transitions", provides=[tags.FRESH_ROLLOUTS])
class FalseTransitions(Segments):
    def __init__(self, envs):
        super().__init__(5, envs)

    def batches(self, collector):
        for rollout in super().batches(collector):
            rollout.next_observation[:-1] = rollout.observation[1:]
            yield rollout
