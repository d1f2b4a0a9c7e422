from functools import partial

import pytest
import torch
from gymnasium.spaces import Box
from torch import nn

from pgzoo import Replayed, assign_credit
from pgzoo.learning.optimizer import lay_flat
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
    make_constant(learner.updater.critics.each[0], 0)
    make_constant(learner.updater.target_critics.each[0], 10)
    assert learner(one_transition(ending))["value_loss"] == q**2


def make_constant(network, value):
    nn.init.zeros_(network.layers[0].weight)
    network.layers[0].bias.data[:] = torch.tensor(value)


def one_transition(ending="truncated", dtype=torch.float32):
    """It pays 1, and is discounted by a half."""
    row, ended, one = torch.zeros(1, 2), torch.tensor([ending == "terminated"]), torch.ones(1)
    return Replayed(row, torch.zeros(1, 1, dtype=dtype), one, row, ended, ~ended, one / 2, one)


@pytest.mark.parametrize(("algo", "settings"), [("td3", {}), ("sac", {"alpha": 1e-12})])
def test_twin_critics_both_learn_from_the_lesser_target(algo, settings):
    env = partial(Spaced, None, Box(-1, 1, (1,)))
    learner = trainer_for(algo, env, hidden=(), **settings).learner
    critics = (*learner.updater.critics.each, *learner.updater.target_critics.each)
    for critic, value in zip(critics, (0, 1, 10, 4), strict=True):
        make_constant(critic, value)
    results = learner(one_transition())
    assert (results["td_error"], results["value_loss"]) == (-3, 3**2 + 2**2)


def test_td3_moves_its_policy_at_every_second_update():
    trainer = trainer_for("td3", steps=109, warmup_steps=100)
    trainer.advance(60)
    updater = trainer.learner.updater
    assert (updater.critic_optimizer.count, updater.policy_optimizer.count) == (9, 5)


@pytest.mark.parametrize("target", [-3, 0.6])
def test_sac_steers_the_entropy_to_its_target(target):
    env = partial(Spaced, None, Box(-1, 1, (1,)))
    learner = trainer_for("sac", env, hidden=(), target_entropy=target).learner
    make_constant(learner.agent.policy.body, [0, -1])  # an entropy of about 0.3
    batch = one_transition()
    batch = batch.like([each.repeat_interleave(500, 0) for each in batch.tensors()])
    first, second = ((learner(batch), learner.updater.log_alpha[0].item())[1] for _ in range(2))
    assert (second > first) == (target > 0.3)


@pytest.mark.parametrize(("double", "next_value"), [(False, 10), (True, 4)])
def test_double_dqn_lets_the_online_network_choose(double, next_value):
    learner = trainer_for("dqn", Spaced, hidden=(), double=double).learner
    make_constant(learner.updater.policy.body, [0, 1])
    make_constant(learner.updater.target_policy.body, [10, 4])
    assert learner(one_transition(dtype=torch.long))["td_error"] == -(1 + next_value / 2)


def test_the_group_baseline_leaves_its_own_episode_out():
    baseline = trainer_for("reinforce", baseline="group", group_size=3, gamma=1).learner.baseline
    # Returns to go: (3, 2), (4), (7, 2), and then the next group's (9).
    rollout = rollout_of([1, 2, 4, 5, 2, 9], terminated=[1, 2, 4, 5])
    assert baseline(rollout).flatten().tolist() == [5.5, 3, 5, 3.5, 3, 0]


@pytest.mark.parametrize("settings", [{"envs": 8}, {"envs": 3}, {"envs": 3, "env_processes": 2}])
def test_a_group_shares_its_start(settings):
    trainer = trainer_for("reinforce", baseline="group", episodes=7, **settings)
    (rollout,) = trainer.feed.batches(trainer.collector)
    trainer.close()
    starts = rollout.observation[rollout.step == 0].view(2, 4, -1)
    assert (starts == starts[:, :1]).all() and (starts[0] != starts[1]).all()


def followed(sync, flat):
    online = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    for tensor in online.state_dict().values():
        tensor.zero_()
    target = sync.follow(online)
    if flat:
        lay_flat(online.parameters())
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
