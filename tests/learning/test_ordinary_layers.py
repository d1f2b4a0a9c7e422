"""Networks with torch's own layers, which act otherwise than they learn."""

from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torch import nn

import pgzoo
from pgzoo import Refused, Spaces
from pgzoo.discovery.registration import loading_plugin
from pgzoo.learning.encoder import ObservationEncoder
from tests.helpers import notices_in, trainer_for


class Layers(nn.Sequential):
    def forward(self, features):
        self.modes.append(self.training) if hasattr(self, "modes") else None
        return super().forward(features.flatten(0, -2)).unflatten(0, features.shape[:-1])


def network(make_layer, outputs, extra_inputs=0, gain=1.0, *, observations, role):
    module = Layers(
        nn.Linear(observations.size + extra_inputs, 24),
        make_layer(),
        nn.ReLU(),
        nn.Linear(24, outputs),
    )
    module.role = role
    return module


@pytest.fixture(autouse=True)
def networks():
    with loading_plugin():
        for name, layer in {
            "normed": partial(nn.BatchNorm1d, 24),
            "dropping": partial(nn.Dropout, 0.2),
        }.items():
            pgzoo.register("network", name, summary=name)(with_layer(layer))
        yield


def with_layer(layer):
    def build(outputs, extra_inputs=0, gain=1.0, *, observations, role):
        return network(layer, outputs, extra_inputs, observations=observations, role=role)

    return build


@pytest.mark.parametrize("name", ["normed", "dropping"])
def test_they_pass_their_checks(name):
    checked = pgzoo.check(name)
    assert {finding.status for finding in checked.findings} == {"pass"}, checked


@pytest.mark.parametrize("name", ["normed", "dropping"])
@pytest.mark.parametrize("algo", ["ppo", "sac"])
def test_a_loaded_or_exported_agent_neither_drops_out_nor_learns(name, algo):
    events = []
    settings = {"network": name, "steps": 401, "eval_episodes": 2, "callbacks": events.append}
    run = pgzoo.train(
        algo,
        "Pendulum-v1",
        preset="none",
        **settings | ({"warmup_steps": 300} if algo == "sac" else {}),
    ).run_dir
    agent, observation = pgzoo.load(run), np.float32([1, 0, 0.5])
    before = {key: tensor.clone() for key, tensor in agent.state_dict().items()}
    assert len({agent.act(observation).item() for _ in range(5)}) == 1 and not notices_in(events)
    torch.testing.assert_close(agent.state_dict(), before, rtol=0, atol=0)
    assert pgzoo.export(run, "pt2").max_error < 1e-5


def test_only_what_learns_is_in_train_mode():
    trainer = trainer_for("ddpg", network="normed", warmup_steps=0, batch_size=8, trace=False)
    updater = trainer.learner.updater
    watched = [updater.policy.body, updater.critics.each[0], updater.target_critics.each[0]]
    for module in watched:
        module.modes = []
    trainer.advance(0)
    assert [module.modes for module in watched] == [[False, True], [True, False], [False]]
    assert not any(module.training for module in trainer.learner.modules())
    assert [module.role for module in watched] == ["policy", "critic", "critic"]


def test_an_updater_can_choose_other_modes():
    @pgzoo.register("updater", "contrary", uses=["target-sync"])
    class Contrary(pgzoo.Updater):
        def __init__(self, policy, target_sync):
            super().__init__()
            self.twin, self.policy = target_sync.follow(nn.Dropout()).train(), policy.eval()

        def forward(self, batch):
            return {"twin": self.twin.training, "policy": self.policy.training}

    trainer = trainer_for("a2c", updater="contrary", target_sync="none")
    assert trainer.learner(trainer.collector.segment(2)) == {"twin": True, "policy": False}


def test_a_keys_features_are_found_by_name():
    space = Dict(
        gear=Discrete(3),
        speed=Box(0, 9, (2,)),
        view=Box(0, 255, (10, 10), np.uint8),
        arm=Dict(x=Box(0, 9, (1,))),
    )
    layout = Spaces(space, Discrete(2)).observations
    row = np.zeros(layout.width, layout.dtype)
    layout.pack(
        {"gear": 2, "speed": [4, 5], "view": np.full((10, 10), 255), "arm": {"x": [7]}}, row
    )
    features = ObservationEncoder(layout, standardise=False)(torch.from_numpy(row))
    found = [
        features[layout.features(*path)].tolist()
        for path in (["gear"], ["speed"], ["arm", "x"], ["view"])
    ]
    assert found == [[0, 0, 1], [4, 5], [7], [1] * 100]
    with pytest.raises(Refused, match=r"observation\['speed'\]"):
        layout.features("sped")


def test_an_error_in_an_authors_layer_is_blamed_on_the_author():
    class Broken(nn.Module):
        def forward(self, features):
            if features.requires_grad:
                raise ValueError("no gradients here")
            return features

    pgzoo.register("network", "broken", summary="")(with_layer(Broken))
    with pytest.raises(
        Refused, match=r"network 'broken' of the plugin 'script'.*no gradients here"
    ):
        pgzoo.train("ppo", network="broken")
