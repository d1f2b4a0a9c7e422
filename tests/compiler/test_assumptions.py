"""A Python value that a step only reads may change later, and must then take effect."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from gymnasium import Wrapper
from torch import nn

import pgzoo
from pgzoo import tags
from pgzoo.discovery.registration import loading_plugin
from pgzoo_plugins.updaters import PPO_OPTIONS
from pgzoo_plugins.updaters.ppo import ProximalPolicyOptimization
from tests.helpers import quick

KNOBS = SimpleNamespace()
GAIN = 1.0
BUILT = []


class Weighted(nn.Module):
    default = 1.0

    def __init__(self):
        super().__init__()
        self.own, self.unread, self.dropout = 1.0, 0, nn.Dropout(0.0)
        BUILT.append(self)

    def forward(self, rollout, value, next_value):
        return self.dropout(rollout.reward * type(self).gain(self) - value), rollout.reward


def reset_knobs():
    vars(KNOBS).update(table={"a": 1.0}, row=[1.0], array=np.ones(2), tensor=torch.ones(()))
    globals()["GAIN"] = 1.0
    BUILT.clear()


def on_parts(name, value):
    return lambda: [setattr(part, name, value) for part in BUILT]


CHANGES = {
    "table.a": (lambda self: KNOBS.table["a"], lambda: KNOBS.table.update(a=-1.0)),
    "row": (lambda self: sum(KNOBS.row), lambda: KNOBS.row.append(-0.5)),
    "array": (lambda self: float(KNOBS.array[1]), lambda: KNOBS.array.fill(-1)),
    "tensor": (lambda self: KNOBS.tensor, lambda: setattr(KNOBS, "tensor", -torch.ones(()))),
    "GAIN": (lambda self: GAIN, lambda: globals().update(GAIN=-1.0)),
    "advantage.own": (lambda self: self.own, on_parts("own", -1.0)),
    "advantage.default": (lambda self: self.default, on_parts("default", -1.0)),
    ".own": (lambda self: getattr(self, "OWN".lower()), on_parts("own", -1.0)),
    "dropout.p": (lambda self: 1, lambda: [setattr(p.dropout, "p", 0.5) for p in BUILT]),
}


@pytest.fixture
def train():
    def run(gain, change, algo="a2c", **settings):
        def listen(event):
            if isinstance(event, pgzoo.Notice):
                notices.append(event.text)
            elif isinstance(event, pgzoo.Metrics) and event.row["steps"] >= 200:
                change()

        notices = []
        reset_knobs()
        pgzoo.register("advantage", "weighted")(type("Mine", (Weighted,), {"gain": gain}))
        result = quick(
            algo, advantage="weighted", callbacks=listen, **{"compile": "off"} | settings
        )
        return result.weights_sha256, notices

    with loading_plugin():
        yield run


@pytest.mark.parametrize("place", CHANGES)
def test_a_callbacks_change_takes_effect(place, train):
    weights, (notice,) = train(*CHANGES[place])
    assert f"{place} has changed" in notice
    assert weights == train(*CHANGES[place], trace=False)[0]
    assert weights != train(CHANGES[place][0], lambda: None, trace=False)[0]


@pytest.mark.parametrize("change", [on_parts("unread", 1), lambda: KNOBS.tensor.fill_(-1)])
def test_an_unread_value_or_a_tensor_changed_in_place_keeps_the_trace(change, train):
    case = (lambda self: KNOBS.tensor * self.own), change
    assert train(*case) == (train(*case, trace=False)[0], [])


def test_an_environments_change_takes_effect_in_the_very_next_update(train):
    class Curriculum(Wrapper):
        steps = 0

        def step(self, action):
            self.steps += 1
            KNOBS.table["a"] = 1.0 if self.steps < 20 else -1.0
            return self.env.step(action)

    case = CHANGES["table.a"][0], lambda: None
    settings = {"wrappers": [Curriculum], "log_every": 1000}
    assert train(*case, **settings)[0] == train(*case, **settings, trace=False)[0]


def test_what_begin_changes_late_in_a_run_takes_effect():
    class Narrowing(ProximalPolicyOptimization):
        def begin(self, rollout):
            if self.optimizer.count > 20:
                self.clip = 0.001
            return super().begin(rollout)

    declared = {"options": PPO_OPTIONS, "uses": ["advantage", "baseline"]}
    with loading_plugin():
        pgzoo.register("updater", "narrow", requires=[tags.FRESH_ROLLOUTS], **declared)(Narrowing)
        traced, plain = (
            quick("ppo", updater="narrow", compile="off", trace=trace) for trace in (True, False)
        )
    assert traced.weights_sha256 == plain.weights_sha256
    assert traced.weights_sha256 != quick("ppo", trace=False).weights_sha256


def test_an_iterator_whose_state_cannot_be_read_is_never_traced(train):
    signs = itertools.cycle([1, 1, 1, 1, 1, -1])
    with pytest.raises(pgzoo.Refused, match="signs"):
        train(lambda self: next(signs), lambda: None, compile="on")


def test_a_change_that_cannot_reach_the_workers_is_reported(train):
    _, notices = train(*CHANGES["GAIN"], algo="a3c", steps=20_000)
    assert ["GAIN has changed, but each worker" in notice for notice in notices] == [True]
