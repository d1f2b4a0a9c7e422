import numpy as np
import pytest
import torch

import pgzoo
from pgzoo import Refused
from tests.goal_envs import Bits
from tests.helpers import plan_for, quick, trainer_for


def test_relabelled_steps_are_true_and_paid_for_their_new_goal():
    class Ending(Bits):
        def compute_terminated(self, achieved, desired, info):
            return (achieved == desired).all()

    trainer = trainer_for("dqn", Ending, env_args={"bits": 9}, feed="hindsight", envs=3)
    trainer.advance(60, until=135)
    ring = trainer.feed.ring
    steps = {name: column[: ring.stored] for name, column in ring.columns.items()}
    (before, goal), (after, same) = (
        steps[k].chunk(2, 1) for k in ("observation", "next_observation")
    )
    reached = (after == goal).all(1)
    assert ring.stored > 4 * 135 and torch.equal(goal, same) and 0.2 < reached.float().mean() < 0.6
    assert np.array_equal(before != after, np.eye(9)[steps["action"][:, 0]])
    assert torch.equal(steps["reward"] == 0, reached)
    assert torch.equal(steps["terminated"], reached)


def test_a_resume_in_the_middle_of_episodes_is_exact():
    def stop(event):
        if isinstance(event, pgzoo.Metrics) and event.row["steps"] > 200:
            raise pgzoo.StopTraining

    whole, cut = (quick("dqn", Bits, feed="hindsight", callbacks=each) for each in ((), stop))
    assert pgzoo.resume(cut, 400, env=Bits).weights_sha256 == whole.weights_sha256


def test_it_needs_goals():
    with pytest.raises(Refused, match="achieved_goal"):
        plan_for("dqn", feed="hindsight")
