"""PPO and TRPO against their definitions."""

from functools import partial
from types import SimpleNamespace

import pytest
import torch
from gymnasium.spaces import Box, Discrete, Tuple

import pgzoo
from pgzoo import Refused
from pgzoo.compiler.native.machine import this_machine
from pgzoo.learning.minibatches import REWARDS, Minibatches
from pgzoo.learning.synthetic_batches import trial_batch
from pgzoo_plugins.updaters.trpo import conjugate_gradient
from tests.helpers import plan_for, quick, trainer_for
from tests.tiny_envs import Spaced


def test_ppos_loss_is_the_clipped_surrogate():
    learner = trainer_for("ppo", clip=0.3).learner
    batch = next(iter(learner.split(trial_batch(learner.agent, (32, 4)))))
    ratio, advantage = 2 * torch.rand(1, 128), batch.notes["advantage"]
    batch.notes["log_prob"] -= ratio.log()
    expected = -torch.minimum(ratio * advantage, ratio.clamp(0.7, 1.3) * advantage).mean()
    torch.testing.assert_close(learner(batch)["policy_loss"], expected)


def test_one_epoch_of_ppo_on_the_whole_rollout_is_a2c():
    same = {"rollout_steps": 8, "advantage": "gae", "activation": "relu", "optimizer": "sgd"}
    same |= {"lr": 0.1, "critic_lr": 0.1, "entropy": 0.01, "standardize": False}
    same |= {"scale_observations": False}
    weights = []
    for algo, own in (("a2c", {}), ("ppo", {"epochs": 1, "batch_size": 64})):
        trainer = trainer_for(algo, **same, **own)
        trainer.advance(60, until=64)
        weights.append(trainer.learner.updater.optimizer.weights)
    torch.testing.assert_close(*weights)


@pytest.mark.parametrize(
    ("size", "horizon", "shape"), [(6, 1, (1, 6)), (8, 4, (4, 2)), (99, 1, (1, 30))]
)
def test_minibatches_cover_each_step_in_every_epoch_and_keep_sequences_whole(size, horizon, shape):
    rollout = trial_batch(trainer_for().learner.agent, (10, 3))
    notes, seen = {"index": torch.arange(30).view(10, 3)}, []
    shuffler = Minibatches(SimpleNamespace(batch_size=size, epochs=2), horizon, this_machine())
    for batch in shuffler.of(rollout, notes | {REWARDS: rollout.reward}):
        index = batch.notes["index"]
        assert index.shape == shape and (index.diff(dim=0) == 3).all()
        assert torch.equal(batch.observation, rollout.observation.flatten(0, 1)[index])
        seen.append(index.flatten().clone())
    first, second = torch.cat(seen).chunk(2)
    assert set(first.tolist()) == set(second.tolist()) == set(range(30))
    assert not torch.equal(first, second)


def test_updates_count_minibatches():
    assert quick("ppo", steps=512, envs=4, rollout_steps=32, batch_size=16, epochs=3).updates == 96


def test_conjugate_gradient_solves_a_linear_system():
    root = torch.randn(5, 5)
    matrix, target = root @ root.T + torch.eye(5), torch.randn(5)
    solution = conjugate_gradient(matrix.mv, target, 10)
    torch.testing.assert_close(matrix @ solution, target, atol=1e-3, rtol=0)


def kl_after_a_step(action_space, **settings):
    trainer = trainer_for("trpo", partial(Spaced, None, action_space), **settings)
    rollout = trainer.collector.segment(32)
    learner = trainer.learner
    learner.agent.encoder.observe(rollout.observation.flatten(0, 1).numpy())
    rollout = trainer.collector.segment(32)
    learner.split(rollout)
    batch, policy = learner.prepare(rollout), learner.agent.policy
    return batch.behaviour.kl(policy.distribution(policy(batch.observation))).mean().item()


@pytest.mark.parametrize("space", [Discrete(3), Box(-1, 1, (2,)), Tuple([Discrete(2), Box(0, 1)])])
def test_a_small_natural_step_has_the_kl_that_was_asked_for(space):
    kl = kl_after_a_step(space, max_kl=1e-4, line_search=False, cg_damping=1e-4, hidden=())
    assert kl == pytest.approx(1e-4, rel=0.1)


def test_the_line_search_keeps_a_large_step_within_the_bound():
    large = partial(kl_after_a_step, Box(-1, 1, (2,)), max_kl=0.3, cg_damping=1e-6, cg_steps=50)
    assert 0 < max(large(seed=seed) for seed in range(8)) <= 0.3 < large(line_search=False)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"lr": 0.1}, "--lr would have no effect"), ({"runner": "async"}, "no other process changes")],
)
def test_what_trpo_cannot_use_is_refused(settings, message):
    with pytest.raises(Refused, match=message):
        plan_for("trpo", **settings)


def test_a_few_last_steps_leave_the_policy_alone():
    whole, longer = (quick("trpo", steps=steps, lr_schedule="constant") for steps in (256, 258))
    assert whole.updates == longer.updates


def test_the_first_rollout_is_learned_with_its_own_statistics():
    agent = pgzoo.load(quick("ppo", "Pendulum-v1", steps=128).run_dir)
    assert agent.act([1, 0, 0]) != agent.act([-1, 0, 2])


def test_a_refusal_keeps_the_part_that_was_asked_for():
    with pytest.raises(Refused, match="Use --advantage episode-return --feed episodes or"):
        plan_for("ppo", baseline="group")
