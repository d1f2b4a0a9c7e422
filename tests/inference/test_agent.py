"""A loaded agent's batches, probabilities and values."""

from functools import partial

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple

import pgzoo
from pgzoo import Refused
from tests.helpers import quick
from tests.tiny_envs import Counter, Doors, Spaced


def test_a_batch_gives_the_actions_of_its_members():
    seen = Dict(day=Discrete(5), pair=Tuple([Box(0, 1, (1,)), Box(0, 1, (2, 2))]))
    agent = pgzoo.load(
        quick(env=partial(Spaced, seen, Dict(gear=Discrete(3), push=Box(2, 4, (2,)))))
    )
    each = [seen.sample() for _ in range(4)]
    pair = tuple(np.array(part) for part in zip(*(one["pair"] for one in each), strict=True))
    batch = agent.act({"day": [one["day"] for one in each], "pair": pair})
    for key, actions in batch.items():
        np.testing.assert_allclose(actions, [agent.act(one)[key] for one in each], rtol=1e-6)


def test_probabilities_follow_the_mask_and_the_greedy_action():
    agent, masks = pgzoo.load(quick(env=Doors)), np.int8([[1, 0, 1, 0], [0, 0, 0, 1]])
    chances = agent.probabilities([[0], [1]], action_mask=masks)
    assert chances.sum(1) == pytest.approx(1) and np.array_equal(chances > 0, masks)
    assert np.array_equal(chances.argmax(1) + 1, agent.act([[0], [1]], action_mask=masks))
    assert agent.probabilities([0], action_mask=masks[0]) == pytest.approx(chances[0])


@pytest.mark.parametrize("algo", ["a2c", "dqn"])
def test_values_are_in_the_environments_units(algo):
    settings = {"gamma": 0.5, "steps": 6000, "lr": 0.01, "env_args": {"ending": "terminated"}}
    agent = pgzoo.load(quick(algo, Counter, **settings))
    assert agent.value([[0], [1], [2]]) == pytest.approx([1.75, 1.5, 1], abs=0.1)


def test_what_an_agent_lacks_is_refused():
    with pytest.raises(Refused, match="no critic"):
        pgzoo.load(quick("reinforce", Counter)).value([0])
    with pytest.raises(Refused, match="gives no probabilities"):
        pgzoo.load(quick("dqn", Counter)).probabilities([0])
