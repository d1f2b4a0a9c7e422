from functools import partial

import numpy as np
import pytest
from gymnasium.spaces import Box

from pgzoo import Refused
from tests.helpers import quick, trainer_for
from tests.tiny_envs import Counter, Spaced


def steered(length=1000):
    env = Counter(length)
    env.action_space = Box(-1, 1, (1,))
    return env


@pytest.mark.parametrize(("envs", "kept"), [(1, [7, 8, 9, 10, 11]), (3, [2, 2, 3, 3, 3])])
def test_replay_keeps_the_latest_and_samples_whole_records(envs, kept):
    trainer = trainer_for("ddpg", steered, buffer_size=5, envs=envs, steps=12)
    trainer.advance(60)
    assert sorted(trainer.feed.records["observation"].ravel()) == kept
    batch = trainer.feed.sample()
    assert set(batch.observation.flatten().tolist()) == set(kept)
    assert (batch.next_observation == batch.observation + 1).all()


@pytest.mark.parametrize(("rate", "envs", "updates"), [(1, 1, 100), (0.1, 1, 10), (2, 4, 200)])
def test_updates_per_step(rate, envs, updates):
    assert quick("ddpg", steps=200, updates_per_step=rate, envs=envs).updates == updates


@pytest.mark.parametrize("space", [Box(-1, 1, (3,)), Box(0, 255, (8, 8), np.uint8)])
def test_a_record_is_hardly_larger_than_its_raw_bytes(space):
    trainer = trainer_for("ddpg", partial(Spaced, space, Box(-1, 1, (1,))))
    raw = 2 * space.sample().nbytes + 4 + 4 + 2
    assert trainer.feed.records.itemsize <= 1.2 * raw


def test_a_replay_larger_than_memory_is_refused():
    with pytest.raises(Refused, match=r"replay buffer needs .* GiB.*--buffer-size"):
        quick("ddpg", steps=1e12, buffer_size=1e12)


def test_an_endless_episode_is_cut_at_the_cap(capsys):
    result = quick("reinforce", partial(Counter, length=None), envs=2, episode_cap=50)
    assert (result.updates, result.eval_return) == (4, 50)
    assert "cut at 50 steps" in capsys.readouterr().err


def test_cliff_walking_ends():
    assert quick("reinforce", "CliffWalking-v1", envs=1, steps=300, episode_cap=100).updates >= 3
