"""Masks of legal actions. Wherever an environment gives one, it joins the observation."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, MultiBinary

from pgzoo.base.errors import RunFailed
from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.leaves import Array
from pgzoo.parts.observations import MASK_KEY

# The places that are searched, in this order, with the name that each has in messages.
SOURCES = {
    "observation": f"observation['{MASK_KEY}']",
    "method": "action_masks()",
    "info": f"info['{MASK_KEY}']",
}


class Masks:
    """A mask has a flag for each choice of each discrete element of the action, end to end."""

    def __init__(self, source: str, actions: ActionLayout) -> None:
        self.source, self.name = source, SOURCES[source]
        self.size = sum(actions.counts)
        self._starts = np.cumsum([0, *actions.counts[:-1]])
        self._low = actions.low[: len(actions.counts)]

    def joined_space(self, space: gym.Space[Any]) -> Dict:
        members = (
            space.spaces if isinstance(space, Dict) and self._inside else {"observation": space}
        )
        return Dict(list({**members, MASK_KEY: MultiBinary(self.size)}.items()))

    def join(self, observation: Any, mask: Any = None, final: bool = False) -> dict[str, Any]:
        """Raises ValueError for a faulty mask. A `final` observation needs no legal action."""
        members = observation if self._inside else {"observation": observation}
        if mask is None and isinstance(members, Mapping):
            mask = members.get(MASK_KEY)
        return {**members, MASK_KEY: self._checked(mask, final)}

    def allows(self, mask: Array, sent: Array) -> bool:
        choices = (np.ravel(sent)[: len(self._low)] - self._low).astype(np.int64)
        return bool(mask[self._starts + choices].all())

    @property
    def _inside(self) -> bool:
        return self.source == "observation"

    def _checked(self, given: Any, final: bool) -> Array:
        if given is None and final:
            return np.ones(self.size, bool)
        if given is None:
            raise ValueError(f"the action mask, {self.name}, is missing")
        flags = _flat(given)
        if flags.size != self.size:
            raise ValueError(
                f"the action mask, {self.name}, has {flags.size} values, where the action space "
                f"has {self.size} choices"
            )
        mask: Array = flags == 1
        if np.count_nonzero(mask) != np.count_nonzero(flags):
            raise ValueError(f"the action mask, {self.name}, must hold only 0 and 1, not {flags}")
        if np.logical_or.reduceat(mask, self._starts).all():
            return mask
        if final:
            return np.ones(self.size, bool)
        raise ValueError(f"the action mask, {self.name}, allows no action: {flags}")


class Masked(gym.Wrapper[Any, Any, Any, Any]):
    """Joins the mask to each observation, and lets no illegal action through."""

    def __init__(self, env: gym.Env[Any, Any], masks: Masks) -> None:
        super().__init__(env)
        self.masks = masks
        self._mask: Array = np.ones(masks.size, bool)
        self.observation_space = masks.joined_space(env.observation_space)

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        return self._joined(observation, info, False), info

    def step(self, action: Any) -> Any:
        if not self.masks.allows(self._mask, action):
            raise RunFailed(
                f"The action {action} is illegal under {self.masks.name}, so the policy or the "
                "explorer ignores masks. Choose another, or pass --no-action-masks."
            )
        observation, reward, terminated, truncated, info = self.env.step(action)
        joined = self._joined(observation, info, terminated or truncated)
        return joined, reward, terminated, truncated, info

    def state_dict(self) -> dict[str, Any]:
        return {"mask": self._mask}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._mask = state["mask"]

    def _joined(self, observation: Any, info: Mapping[str, Any], final: bool) -> dict[str, Any]:
        mask = info.get(MASK_KEY) if self.masks.source == "info" else None
        if self.masks.source == "method":
            mask = self.env.get_wrapper_attr("action_masks")()
        joined = self.masks.join(observation, mask, final)
        self._mask = joined[MASK_KEY]
        return joined


def _flat(mask: Any) -> Array:
    """Gymnasium's own `sample` takes a tuple of masks for a MultiDiscrete space."""
    if isinstance(mask, tuple | list) and mask and np.ndim(mask[0]):
        return np.concatenate([_flat(piece) for piece in mask])
    return np.ravel(mask)
