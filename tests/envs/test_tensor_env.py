import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, Tuple

import pgzoo
from pgzoo import Metrics, Refused, RunFailed, TensorEnv
from tests.batched_envs import Puck, TensorDoors, TensorStamped
from tests.helpers import DISCRETE_ONLY, RECIPES, notices_in, quick, trainer_for


@pytest.mark.parametrize("algo", RECIPES)
def test_every_recipe_trains_on_one_natively(algo):
    events = []
    result = quick(
        algo, TensorDoors if algo in DISCRETE_ONLY else Puck, steps=900, callbacks=events.append
    )
    assert result.updates and not notices_in(events)


def test_a_state_with_a_key_named_length_is_native_too():
    events = []
    assert quick("a2c", TensorStamped, callbacks=events.append).updates
    assert not notices_in(events)


def test_it_is_learned_evaluated_and_exported():
    result = pgzoo.train("ppo", Puck, steps=15_000, hidden=16)
    assert result.eval_return > -8
    assert pgzoo.evaluate(result.run_dir, 30, env=Puck).eval_return > -8
    assert np.all(pgzoo.load(result.run_dir).act(np.float32([1, -1])) * [1, -1] < 0)
    assert pgzoo.export(result.run_dir, "pt2").path.exists()


def test_masks_are_obeyed():
    result = quick("a2c", TensorDoors, steps=6000, lr=0.02, eval_episodes=20)
    assert result.train_return > 0.8 and result.eval_return == 1


class Draws(Puck):
    observation_space, max_episode_steps = Box(-99, 99, (4,)), 1

    def initial(self, count):
        draws = (
            torch.randint(3, 7, (count,)),
            torch.empty(count).uniform_(2, 4),
            torch.empty(count).normal_(5, 2),
            torch.bernoulli(torch.full((count,), 0.2)),
        )
        return torch.stack(draws, 1)

    def step(self, state, action):
        return state, action[:, 0], action[:, 0] > 9


def test_common_draws_are_native_and_have_their_distributions():
    collector = trainer_for("a2c", Draws, prepared=True, envs=5).collector
    starts = collector.segment(6000).observation.flatten(0, 1)
    assert collector.step_envs.__self__.entries
    assert starts.mean(0).tolist() == pytest.approx([4.5, 3, 5, 0.2], rel=0.05)
    assert starts.var(0).tolist() == pytest.approx([1.25, 1 / 3, 4, 0.16], rel=0.05)


def test_nested_spaces_pictures_and_wide_values_arrive_whole():
    class Nested(TensorEnv):
        observation_space = Dict(
            picture=Box(0, 255, (10, 11), np.uint8), time=Box(0, 2e9, (), float)
        )
        action_space = Tuple([Discrete(3, start=4), Box(7, 9, (2,))])

        def initial(self, count):
            return torch.full((count,), 1e9 + 0.25, dtype=torch.float64)

        def observe(self, state):
            return {
                "picture": torch.full((len(state), 10, 11), 9, dtype=torch.uint8),
                "time": state,
            }

        def step(self, state, action):
            inside = (action[0] >= 4) & (action[1].amin(1) >= 7)
            return state + 1, inside, ~inside

    trainer = trainer_for("a2c", Nested, prepared=True, envs=3)
    rollout = trainer.collector.segment(2)
    rows = rollout.next_observation[1].numpy()
    assert torch.all(rollout.reward == 1) and np.all(rows[:, :110] == 9)
    assert trainer.plan.spaces.observations.values(rows).tolist() == [[1e9 + 2.25]] * 3


def test_a_group_of_episodes_shares_its_start():
    rollout = trainer_for("reinforce", Puck, envs=3).collector.episodes(8, group=4)
    starts = rollout.observation[rollout.step == 0].tolist()
    assert starts == [starts[0]] * 4 + [starts[4]] * 4 and starts[0] != starts[4]


def test_one_that_cannot_be_traced_trains_and_says_why():
    class Reads(Puck):
        def observe(self, state):
            return state if state.abs().max() < 10 else state.sign()

    events = []
    assert quick("a2c", Reads, callbacks=events.append).updates
    assert "slower" in notices_in(events)[0] and "back to Python" in notices_in(events)[0]


def test_wrappers_work_and_say_that_they_are_slow():
    events = []
    result = quick("a2c", Puck, wrappers=["TimeAwareObservation"], callbacks=events.append)
    assert pgzoo.load(result.run_dir).spaces.observations.size == 3
    assert "slowly" in notices_in(events)[0]


def test_a_value_that_a_callback_changes_takes_effect():
    class Paid(Puck):
        pay = 1.0

        def step(self, state, action):
            return state, torch.full((len(state),), self.pay), state[:, 0] > 9

    def raise_the_pay(event):
        if isinstance(event, Metrics):
            Paid.pay = 2.0

    result = quick("a2c", Paid, steps=9000, envs=1, log_every=2000, callbacks=raise_the_pay)
    assert result.train_return == 100


FAULTS = {
    "the reward has shape [8, 1], not [8]": lambda s, r, t: (s, r[:, None], t),
    "terminated is torch.float32": lambda s, r, t: (s, r, t.float()),
    "state changed from torch.float32 [2] to torch.float64 [2]": lambda s, *r: (s.double(), *r),
    "keys changed from one tensor to ['x']": lambda s, *r: ({"x": s}, *r),
    "step() gave shape [2] for the state": lambda s, *r: (s[0], *r),
    "must return state, reward, terminated": lambda *all: (*all, {}),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_wrong_result_is_refused_before_training(message):
    class Wrong(Puck):
        def step(self, state, action):
            return FAULTS[message](*super().step(state, action))

    with pytest.raises(Refused, match="'Wrong'") as caught:
        quick("a2c", Wrong)
    assert message in str(caught.value)


class Timer(TensorEnv):
    observation_space, action_space = Dict(rate=Box(0, 1, (2,)), day=Discrete(900)), Discrete(2)

    def __init__(self, nan_at=-1):
        self.nan_at = nan_at

    def initial(self, count):
        return torch.zeros(count)

    def observe(self, state):
        return {"rate": torch.stack((0 * state, 0 / (state - self.nan_at)), 1), "day": state}

    def step(self, state, action):
        return state + 1, action, state < 0


@pytest.mark.parametrize(
    ("nan_at", "message"),
    [
        (777, r"at step 777: observation\['rate'\]\[1\] is nan"),
        (-1, r"at step 900 whose observation\['day'\] lies outside"),
    ],
)
def test_a_bad_value_deep_in_the_native_loop_is_named_with_its_step(nan_at, message):
    with pytest.raises(RunFailed, match=f"'Timer' .*{message}"):
        quick("a2c", Timer, env_args={"nan_at": nan_at}, envs=1, steps=2000, log_every=2000)


def test_the_check_finds_copies_that_leak_into_each_other():
    class Leaky(Puck):
        def step(self, state, action):
            return state, state[:, 0] - state.norm(), state[:, 0] > 9

    assert "depends on the others" in str(pgzoo.check_env(Leaky))
