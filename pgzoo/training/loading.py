"""A stored run's learner."""

from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.learning.learner import Learner
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.reader import SavedRun


def load_learner(saved: SavedRun, plan: Plan, checkpoint: str) -> Learner:
    return load_with_tally(saved, plan, checkpoint)[0]


def load_with_tally(saved: SavedRun, plan: Plan, checkpoint: str) -> tuple[Learner, dict[str, Any]]:
    name = saved.checkpoint_name(checkpoint)
    if name is None:
        raise Refused(f"'{saved.path}' has no checkpoint yet. To train it, use pgzoo resume.")
    learner = Learner(plan)
    state = saved.read(name, ["learner", "tally"])
    learner.load_named_state(state["learner"])
    return learner.eval(), state.get("tally", {})
