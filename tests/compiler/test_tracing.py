"""A part that does anything in Python must run as Python, and give what `--no-trace` gives."""

import itertools
import random
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import pgzoo
from pgzoo import Refused, tags
from pgzoo.discovery.registration import loading_plugin
from pgzoo_plugins.policies.categorical import CategoricalPolicy
from tests.helpers import quick

CALLS = {"count": 0}


class Scaled(nn.Module):
    """The one-step reward, times whatever a subclass makes of it."""

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))
        self.calls, self.array, self.ticks = 0, np.zeros(1), itertools.count()
        self.generator = np.random.default_rng(0)

    def forward(self, rollout, value, next_value):
        return rollout.reward * self.gain(rollout.reward) - value, rollout.reward


def counts_in_an_attribute(self, reward):
    self.calls += 1
    return 2 if self.calls > 4 else 1


def counts_in_the_class(self, reward):
    type(self).seen = getattr(self, "seen", 0) + 1
    return 1


def counts_in_a_global(self, reward):
    CALLS["count"] += 1
    return 1


def counts_in_an_array(self, reward):
    self.array += 1
    return 2 if self.array[0] > 4 else 1


def counts_in_a_default(self, reward, seen=[]):  # noqa: B006
    seen.append(1)
    return 1


def replaces_a_buffer(self, reward):
    self.total = self.total + 1
    return self.total


def assigns_to_data(self, reward):
    self.total.data = self.total + 1
    return self.total


def closure():
    count = 0

    def counts_in_a_closure(self, reward):
        nonlocal count
        count += 1
        return 1

    return counts_in_a_closure


STATEFUL = {
    "at advantage.calls": counts_in_an_attribute,
    "seen": counts_in_the_class,
    "CALLS.count": counts_in_a_global,
    "advantage.array": counts_in_an_array,
    "defaults": counts_in_a_default,
    "advantage.total": replaces_a_buffer,
    "at advantage.total": assigns_to_data,
    "gain.count": closure(),
    "advantage.ticks": lambda self, reward: 1 + next(self.ticks) // 5,
    "advantage.generator": lambda self, reward: 1 + (self.generator.random() < 0.01),
    "from NumPy or Python": lambda self, reward: 1 + (random.random() < 0.01),
    "with item()": lambda self, reward: reward.mean().item(),
    "with __bool__()": lambda self, reward: 1 if reward.sum() > 0 else 2,
    "with numpy()": lambda self, reward: torch.from_numpy(reward.numpy() * 2),
    "depends on the data": lambda self, reward: reward[reward > 0].sum(),
    "calls print()": lambda self, reward: print() or 1,
    "it calls ": lambda self, reward: Path("log").write_text("x"),
    "calls time()": lambda self, reward: 1 + (time.time() < 0),
}


@pytest.fixture
def with_gain():
    def register(gain, **declaration):
        pgzoo.register("advantage", "mine", **declaration)(type("Mine", (Scaled,), {"gain": gain}))

    with loading_plugin():
        yield register


@pytest.mark.parametrize("reason", STATEFUL)
def test_python_state_is_never_frozen(reason, with_gain, capsys):
    with_gain(STATEFUL[reason])
    run = partial(quick, advantage="mine", native_envs=False)
    automatic = run()
    notice = capsys.readouterr().err
    assert notice.startswith("Running eagerly") and reason in notice and notice.count("\n") == 1
    assert automatic.weights_sha256 == run(trace=False).weights_sha256
    with pytest.raises(Refused, match="Cannot compile"):
        quick(advantage="mine", compile="on")


@pytest.mark.parametrize(
    "gain",
    [
        lambda self, reward: self.total.add_(1),
        lambda self, reward: torch.tensor([1.0, 2.0]).mul_(2).sum(),
        lambda self, reward: nn.functional.dropout(torch.rand_like(reward)) + torch.randint(3, ()),
        lambda self, reward: reward.clone().unsqueeze_(0).sort(1).values.cumsum(1)[0],
        lambda self, reward: torch.stack([reward[t] * t for t in range(len(reward))]),
    ],
)
def test_tensor_state_and_random_numbers_are_traced_exactly(gain, with_gain, capsys):
    with_gain(gain)
    assert (
        quick(advantage="mine", compile="off").weights_sha256
        == quick(advantage="mine", trace=False).weights_sha256
    )
    assert not capsys.readouterr().err


def test_a_part_can_ask_to_run_eagerly(with_gain, capsys):
    with_gain(lambda self, reward: 1, provides=[tags.EAGER_ONLY])
    quick(advantage="mine")
    assert "advantage 'mine' says that" in capsys.readouterr().err


@pytest.mark.parametrize("algo", ["a2c", "reinforce"])
def test_acting_sees_what_an_update_changes_in_python(algo, with_gain):
    @pgzoo.register("policy", "cooling", provides=[tags.STOCHASTIC_POLICY])
    class Cooling(CategoricalPolicy):
        sharpness = 1

        def forward(self, observation):
            self.sharpness += 50 * torch.is_grad_enabled()
            return super().forward(observation) * self.sharpness

    traced, plain = (
        quick(algo, policy="cooling", envs=2, native_envs=False, trace=trace)
        for trace in (True, False)
    )
    assert traced.weights_sha256 == plain.weights_sha256


def test_resume_says_that_python_state_was_lost(with_gain, capsys):
    with_gain(counts_in_an_attribute)
    pgzoo.resume(quick(advantage="mine").run_dir, 500)
    assert "inexact: advantage.calls is Python state" in capsys.readouterr().err
