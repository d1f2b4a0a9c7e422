from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

import pgzoo
from pgzoo import Refused, Spaces, tags
from pgzoo.learning.decoder import ActionDecoder
from pgzoo.learning.encoder import ObservationEncoder
from tests.helpers import quick
from tests.tiny_envs import Spaced

NESTED = Dict(
    arm=Tuple([Discrete(3, start=-1), Box(290, 310, (2, 2), np.float64)]),
    flags=MultiBinary(2),
    inner=Dict(gear=MultiDiscrete([2, 3], start=[1, 5]), speed=Box(0, 1, ())),
)
OBSERVATIONS = [
    NESTED,
    Box(-1, 1, (3,), np.float64),
    Box(-np.inf, np.inf, ()),
    Box(0, 255, (4, 4, 3), np.uint8),
    Box(-5, 5, (2,), np.int64),
    Discrete(3, start=5),
    MultiDiscrete([[2, 3], [4, 5]]),
    MultiBinary([2, 2]),
    Box(0, 255, (11, 11), np.uint8),
    Dict(
        eye=Box(0, 1, (2, 10, 12), np.uint8),
        film=Box(0, 255, (2, 36, 40, 3), np.uint8),
        rest=NESTED,
    ),
]
ACTIONS = [
    Discrete(1),
    Discrete(3, start=5),
    MultiDiscrete([[2, 3], [4, 5]], np.int32, start=[[0, -1], [7, 0]]),
    MultiBinary([2, 3]),
    Box(0.1, 0.3, (2, 2), np.float64),
    Box(-0.1, 0.3, (), np.float32),
    Box(0.1, 0.3, (2,), np.float16),
    Box(2, 2, (1,)),
    Box(0, 255, (2,), np.uint8),
    Box(-3, 3, (2,), np.int64),
    Box(-np.inf, np.inf, (2,), np.int64),
    Box(np.float32([0, -np.inf, -1]), np.float32([np.inf, 5, 1])),
    NESTED,
    Tuple([Discrete(3, start=5), MultiBinary(2)]),
    Dict(a=Box(0.1, 0.3, (2,)), b=Box(-3, 3, (), np.int32)),
]


@pytest.mark.parametrize(
    ("observation", "action"),
    [*((space, Discrete(2)) for space in OBSERVATIONS), *((NESTED, space) for space in ACTIONS)],
    ids=lambda space: "nested" if space is NESTED else str(space),
)
def test_a_space_trains_resumes_and_acts_after_loading(observation, action):
    env = partial(Spaced, observation, action)
    bounded = tags.BOUNDED_ACTIONS in Spaces(observation, action).tags
    algos = ["a2c", *(["ddpg"] if bounded else [])]
    for algo in algos:
        result = quick(algo, env, steps=130, envs=1)
        assert pgzoo.resume(result.run_dir, 140, env=env).updates > result.updates > 0
        agent = pgzoo.load(result.run_dir)
        assert agent.spaces.observations.space == observation
        for sample in (False, True):
            assert action.contains(agent.act(observation.sample(), sample=sample))


def test_a_discrete_start_is_kept():
    sent = []
    quick("a2c", partial(Spaced, Discrete(3, start=5), Discrete(3, start=5), sent))
    assert set(sent) == {5, 6, 7}


def test_discrete_observations_are_one_hot():
    layout = Spaces(Tuple([Discrete(3, start=5), Box(0, 9, (1,))]), Discrete(2)).observations
    row = np.zeros(layout.width, layout.dtype)
    layout.pack((6, [4.0]), row)
    assert ObservationEncoder(layout, False)(torch.from_numpy(row)).tolist() == [4, 0, 1, 0]


def test_an_integer_box_gives_its_ends_a_full_share():
    decoder = ActionDecoder(Spaces(Discrete(2), Box(0, 3, (1,), np.int64)).actions)
    assert (
        decoder(torch.linspace(-0.999, 0.999, 400)[:, None]).flatten().bincount().tolist()
        == [100] * 4
    )


@pytest.mark.parametrize(
    ("observation", "message"),
    [((8, [0.0]), r"observation\[0\] is 8, outside"), ((5,), r"observation\[1\] is missing"),
     ((5, [0.0, 0.0]), r"observation\[1\] has 2 values"), ((5, [np.nan]), "NaN")],
)  # fmt: skip
def test_a_wrong_observation_is_named(observation, message):
    space = Tuple([Discrete(3, start=5), Box(0, 9, (1,))])
    agent = pgzoo.load(quick("a2c", partial(Spaced, space), steps=64).run_dir)
    with pytest.raises(Refused, match=message):
        agent.act(observation)


def nested(depth):
    return Tuple([nested(depth - 1)]) if depth else Discrete(2)


@pytest.mark.parametrize(
    ("observation", "action", "message"),
    [
        (spaces.Text(5), Discrete(2), "Text is not supported"),
        (Discrete(2), Dict(a=spaces.Text(5)), "action's key 'a' is a Text, which is not"),
        (Discrete(10**6 * 2), Discrete(2), "2,000,000 features"),
        (Discrete(2), Discrete(10**9), "1,000,000,000 outputs"),
        (nested(40), Discrete(2), "nested deeper"),
    ],
)
def test_unsupported_spaces_are_refused(observation, action, message):
    with pytest.raises(Refused, match=message):
        Spaces(observation, action)


def test_images_are_stored_as_bytes_beside_exact_values():
    space = Dict(camera=Box(0, 255, (11, 11), np.uint8), speed=Box(0, 9, (1,)), gear=Discrete(2))
    layout = Spaces(space, Discrete(2)).observations
    row = np.zeros(layout.width, layout.dtype)
    layout.pack({"camera": np.full((11, 11), 51), "speed": [0.125], "gear": 1}, row)
    assert row.nbytes == 124 + 8
    features = ObservationEncoder(layout, False)(torch.from_numpy(row))
    assert features.tolist() == pytest.approx([0.2] * 121 + [0.125, 0, 1])


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.full((10, 12, 3), 0.5), "holds fractions"),
        (np.zeros((3, 10, 12), np.uint8), "has shape"),
    ],
)
def test_an_image_in_other_units_or_axes_is_named(image, message):
    layout = Spaces(Box(0, 255, (10, 12, 3), np.uint8), Discrete(2)).observations
    with pytest.raises(ValueError, match=message):
        layout.pack(image, np.zeros(layout.width, layout.dtype))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((3, 20, 30), (1, 2)), ((20, 30, 3), (0, 1)), ((10, 10, 16), (0, 1)), ((16, 12, 12), (1, 2)),
     ((7, 7, 3), None), ((4, 20, 30, 3), (1, 2))],
)  # fmt: skip
def test_an_images_sides_are_told_from_its_channels(shape, axes):
    assert pgzoo.image_axes(Box(0, 255, shape, np.uint8)) == axes
