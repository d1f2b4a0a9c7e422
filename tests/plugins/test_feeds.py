from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from pgzoo import Refused
from pgzoo_plugins.feeds.sum_tree import SumTree
from tests.helpers import quick, trainer_for
from tests.tiny_envs import Counter, Spaced


def steered(length=1000, ending="truncated"):
    env = Counter(length, ending)
    env.action_space = Box(-1, 1, (1,))
    return env


@pytest.mark.parametrize(("envs", "kept"), [(1, [7, 8, 9, 10, 11]), (3, [2, 2, 3, 3, 3])])
def test_replay_keeps_the_latest_and_samples_whole_records(envs, kept):
    trainer = trainer_for("ddpg", steered, buffer_size=5, envs=envs, steps=12, n_step=1)
    trainer.advance(60)
    assert sorted(trainer.feed.ring.columns["observation"].ravel()) == kept
    batch = trainer.feed.sample(0)
    assert set(batch.observation.flatten().tolist()) == set(kept)
    assert (batch.next_observation == batch.observation + 1).all()


@pytest.mark.parametrize(("rate", "envs", "updates"), [(1, 1, 100), (0.1, 1, 10), (2, 4, 200)])
def test_updates_per_step(rate, envs, updates):
    assert quick("ddpg", steps=200, updates_per_step=rate, envs=envs).updates == updates


@pytest.mark.parametrize(
    "space", [Box(-1, 1, (3,)), Box(0, 255, (8, 8), np.uint8), Box(0, 255, (11, 11, 3), np.uint8)]
)
def test_a_record_is_hardly_larger_than_its_raw_bytes(space):
    trainer = trainer_for("ddpg", partial(Spaced, space, Box(-1, 1, (1,))))
    raw = 2 * space.sample().nbytes + 4 + 4 + 2
    assert trainer.feed.ring.bytes_each <= 1.2 * raw


def test_a_replay_larger_than_memory_is_refused():
    with pytest.raises(Refused, match=r"replay buffer needs .* GiB.*--buffer-size"):
        quick("ddpg", steps=1e12, buffer_size=1e12)


def test_an_endless_episode_is_cut_at_the_cap(capsys):
    result = quick("reinforce", partial(Counter, length=None), envs=2, episode_cap=50)
    assert (result.updates, result.eval_return) == (4, 50)
    assert "cut at 50 steps" in capsys.readouterr().err


def test_cliff_walking_ends():
    assert quick("reinforce", "CliffWalking-v1", envs=1, steps=300, episode_cap=100).updates >= 3


@pytest.mark.parametrize("ending", ["terminated", "truncated"])
@pytest.mark.parametrize(("envs", "buffer_size"), [(1, 100), (3, 16)])
def test_n_step_replay_stops_at_an_episodes_end_and_at_the_newest_step(ending, envs, buffer_size):
    trainer = trainer_for(
        "ddpg", partial(steered, 5, ending), n_step=3, gamma=0.5, envs=envs, steps=7 * envs,
        buffer_size=buffer_size, batch_size=500,
    )  # fmt: skip
    trainer.advance(60)
    batch = trainer.feed.sample(0)
    start, end = batch.observation.flatten(), batch.next_observation.flatten()
    spans = set(zip(start.tolist(), end.tolist(), strict=True))
    assert spans - {(0, 3), (1, 4)} == {(2, 5), (3, 5), (4, 5), (0, 2), (1, 2)}
    torch.testing.assert_close(batch.discount, 0.5 ** (end - start))
    torch.testing.assert_close(batch.reward, 2 - 2 * batch.discount)
    assert torch.equal(getattr(batch, ending), end == 5)


@pytest.mark.parametrize("size", [1, 32, 33, 1500])
def test_a_sum_tree_finds_what_a_running_sum_does(size):
    generator, tree = np.random.default_rng(0), SumTree(size)
    values = generator.random(size) * (generator.random(size) < 0.7)
    values[0] = 1
    tree.set(np.arange(size), values)
    shares = generator.random(1000)
    assert (tree.find(shares) == values.cumsum().searchsorted(shares * values.sum(), "right")).all()
    assert values[tree.find(np.array([0.0, 1.0]))].all()


def test_priorities_follow_the_errors_and_weights_undo_them():
    trainer = trainer_for(
        "ddpg", steered, feed="prioritised-replay", priority_exponent=1, steps=4, batch_size=1000
    )
    trainer.advance(60)
    feed = trainer.feed
    feed.review({"td_error": -1 - feed.sample(0).observation.flatten()})
    batch = feed.sample(1)
    index = batch.observation.flatten().long()
    assert index.bincount().tolist() == pytest.approx([100, 200, 300, 400], abs=2)
    assert index.bincount(batch.weight).tolist() == pytest.approx([100] * 4, abs=2)
