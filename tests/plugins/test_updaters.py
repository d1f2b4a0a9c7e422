from functools import partial

import pytest
import torch
from gymnasium.spaces import Box
from torch import nn

from pgzoo import Transitions, assign_credit
from pgzoo.learning.optimizer import gather
from pgzoo_plugins.baselines.mean import MeanBaseline
from pgzoo_plugins.target_syncs.hard import HardSync
from pgzoo_plugins.target_syncs.soft import SoftSync
from tests.helpers import column, quick, rollout_of, trainer_for
from tests.tiny_envs import Counter, Spaced


def test_the_value_loss_does_not_broadcast():
    baseline = trainer_for("a2c", Counter).learner.baseline
    baseline.critic = nn.Identity()
    rollout = rollout_of([0, 0])
    rollout.observation = column([[1], [2]])
    assert baseline.fit(rollout, baseline(rollout), column([1, 2])) == 0


def test_standardising_a_batch_of_one_stays_finite():
    assert quick("actor-critic", envs=1, steps=20, standardize=True).updates == 20


def test_the_mean_baseline_uses_other_episodes_at_the_same_step():
    baseline, rollout = MeanBaseline(0.5), rollout_of([0] * 4, terminated=[1, 3])
    assert not baseline(rollout).any()
    baseline.fit(rollout, None, column([4, 1, 8, 3]))
    assert baseline(rollout).flatten().tolist() == [6, 2, 6, 2]


def test_gae_at_lambda_one_is_monte_carlo_even_with_a_target_critic():
    trainer = trainer_for(
        "reinforce-baseline", partial(Counter, ending="terminated"), advantage="gae", gae_lambda=1,
        gamma=1, target_sync="hard", scale_rewards=False, envs=1,
    )  # fmt: skip
    trainer.advance(60, until=30)
    learner = trainer.learner
    rollout = learner.prepare(trainer.collector.episodes(1))
    value, advantage, _ = assign_credit(rollout, learner.baseline, learner.updater.advantage)
    assert not torch.allclose(value, learner.baseline.bootstrap(rollout, value)[0], atol=0.01)
    torch.testing.assert_close(advantage, column([3, 2, 1]) - value)


def test_a_target_sync_changes_actor_critic():
    plain, hard = (trainer_for("actor-critic", target_sync=sync) for sync in ("none", "hard"))
    for trainer in (plain, hard):
        torch.manual_seed(0)
        trainer.advance(60, until=320)
    critics = [trainer.learner.baseline.critic.layers[0].weight for trainer in (plain, hard)]
    assert not torch.equal(*critics)


@pytest.mark.parametrize(("ending", "q"), [("terminated", 1), ("truncated", 1 + 0.5 * 10)])
def test_the_ddpg_target_bootstraps_unless_terminated(ending, q):
    env = partial(Spaced, None, Box(-1, 1, (1,)))
    learner = trainer_for("ddpg", env, gamma=0.5, hidden=()).learner
    for critic, value in ((learner.updater.critic, 0), (learner.updater.target_critic, 10)):
        nn.init.zeros_(critic.layers[0].weight)
        nn.init.constant_(critic.layers[0].bias, value)
    row, ended = torch.zeros(1, 2), torch.tensor([ending == "terminated"])
    batch = Transitions(row, torch.zeros(1, 1), torch.ones(1), row, ended, ~ended)
    assert learner(batch)["value_loss"] == q**2


def followed(sync, flat):
    online = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    for tensor in online.state_dict().values():
        tensor.zero_()
    target = sync.follow(online)
    if flat:
        gather(online.parameters())
    sync.bind()
    for tensor in online.state_dict().values():
        tensor.fill_(8)
    return target.state_dict()


@pytest.mark.parametrize("flat", [True, False])
def test_hard_sync_copies_everything_exactly_on_time(flat):
    sync = HardSync(sync_every=3)
    target = followed(sync, flat)
    for expected in (0, 0, 8):
        sync()
        assert all((tensor == expected).all() for tensor in target.values())


@pytest.mark.parametrize("flat", [True, False])
def test_soft_sync_moves_by_tau_and_carries_buffers(flat):
    sync = SoftSync(tau=0.25)
    target = followed(sync, flat)
    for expected in (2, 3.5):
        sync()
        assert all((t == (expected if t.is_floating_point() else 8)).all() for t in target.values())
