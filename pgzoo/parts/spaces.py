"""What an agent needs to know of an environment."""

from typing import Any

from gymnasium import Space

from pgzoo import tags
from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.masks import Masks
from pgzoo.parts.observations import ObservationLayout


class Spaces:
    """An environment's own spaces, and where it gives its mask of legal actions, if anywhere."""

    def __init__(
        self,
        observation_space: Space[Any],
        action_space: Space[Any],
        mask_source: str = "",
        wide: bool = False,
    ) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.actions = ActionLayout(action_space)
        self.masks = Masks(mask_source, self.actions) if mask_source else None
        seen = self.masks.joined_space(observation_space) if self.masks else observation_space
        self.observations = ObservationLayout(seen, bool(mask_source), wide)

    @property
    def tags(self) -> set[str]:
        actions = self.actions
        holds = {
            tags.DISCRETE_ACTIONS: actions.discrete,
            tags.CONTINUOUS_ACTIONS: not actions.counts,
            tags.BOUNDED_ACTIONS: not actions.counts and all(actions.bounded),
            tags.MIXED_ACTIONS: actions.counts and actions.bounded,
            tags.IMAGES: self.observations.images,
        }
        return {tag for tag, true in holds.items() if true}
