"""What an agent needs to know of an environment."""

from collections.abc import Sequence
from typing import Any

from gymnasium import Space

from pgzoo import tags
from pgzoo.base.errors import Refused
from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.leaves import Leaf, without_keys
from pgzoo.parts.masks import Masks
from pgzoo.parts.observations import MASK_KEY, ObservationLayout


class Spaces:
    """An environment's own spaces, and where it gives its mask of legal actions, if anywhere."""

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        mask_source: str = "",
        wide: bool = False,
        private: Sequence[str] = (),
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.actions = ActionLayout(action_space)
        self.masks = Masks(mask_source, self.actions) if mask_source else None
        seen = self.masks.joined_space(observation_space) if self.masks else observation_space
        self.observations = self.visible = ObservationLayout(seen, bool(mask_source), wide)
        """`visible` lacks the `private` keys, which only critics see."""
        self.private = [*private]
        if private:
            shown = without_keys(observation_space, private, "--hide-from-policy")
            if mask_source == "observation" and MASK_KEY in private:
                raise Refused("The policy needs its action mask. --no-action-masks ignores it.")
            self.visible = Spaces(shown, action_space, mask_source, wide).observations

    @property
    def private_leaves(self) -> list[Leaf]:
        paths = {leaf.path for leaf in self.visible.leaves}
        return [leaf for leaf in self.observations.leaves if leaf.path not in paths]

    def misfit(self, other: Spaces, by_policy: bool = False) -> str:
        """Why an agent for these cannot act in the others, if it cannot. Bounds may differ."""
        ours, theirs = (each.visible if by_policy else each.observations for each in (self, other))
        shapes = [
            [(f.path, f.shape, f.counts, f in o.images) for f in o.leaves] for o in (ours, theirs)
        ]
        if shapes[0] != shapes[1]:
            return f"its observations are {theirs.space}, not {ours.space}"
        if self.action_space != other.action_space:
            return f"its actions are {other.action_space}, not {self.action_space}"
        return ""

    @property
    def tags(self) -> set[str]:
        actions = self.actions
        holds = {
            tags.DISCRETE_ACTIONS: actions.discrete,
            tags.CONTINUOUS_ACTIONS: not actions.counts,
            tags.BOUNDED_ACTIONS: not actions.counts and all(actions.bounded),
            tags.MIXED_ACTIONS: actions.counts and actions.bounded,
            tags.IMAGES: self.visible.images,
            tags.GOALS: {("achieved_goal",), ("desired_goal",)}
            <= {f.path for f in self.observations.leaves},
        }
        return {tag for tag, true in holds.items() if true}
