"""An observation that a user hands to an agent, or a batch of them, as checked rows."""

from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from pgzoo.base.errors import Refused, blame
from pgzoo.parts.leaves import Array, Leaf
from pgzoo.parts.spaces import Spaces

_PROBLEM = "Cannot act on this observation"


def rows_of(
    spaces: Spaces, observation: Any, mask: Any, skipped: Container[Leaf]
) -> tuple[Array, bool]:
    """The rows, and whether a batch was given."""
    layout, masks = spaces.observations, spaces.masks
    if masks is None and mask is not None:
        raise Refused("This agent was trained without action masks, so it takes none.")
    if masks is not None and mask is None and masks.source != "observation":
        raise Refused(f"{_PROBLEM} alone. Pass {masks.name} as action_mask.")
    count = _count(spaces, observation)
    rows = np.zeros((1 if count is None else count, layout.width), layout.dtype)
    with blame(Refused, _PROBLEM):
        for index, row in enumerate(rows):
            one, own_mask = (
                each if count is None else _one_of(each, index, part)
                for each, part in ((observation, spaces.observation_space), (mask, None))
            )
            layout.pack(masks.join(one, own_mask) if masks else one, row, skipped)
    for _, column in np.argwhere(~np.isfinite(layout.values(rows)))[:1].tolist():
        raise Refused(f"{_PROBLEM}: {layout.name_of(column)} is NaN or infinity.")
    return rows, count is not None


def _count(spaces: Spaces, observation: Any) -> int | None:
    joined = spaces.masks and spaces.masks.source != "observation"
    first = spaces.visible.leaves[0]
    with suppress(LookupError, TypeError, ValueError):  # packing says what is wrong
        shape = np.shape(first.pick({"observation": observation} if joined else observation))
        if shape and shape[1:] == first.shape:
            return int(shape[0])
    return None


def _one_of(batch: Any, index: int, space: Any) -> Any:
    children = getattr(space, "spaces", None)
    if isinstance(children, Mapping):
        return {key: _one_of(batch[key], index, s) for key, s in children.items() if key in batch}
    if children is not None:
        return tuple(_one_of(each, index, s) for each, s in zip(batch, children, strict=True))
    return None if batch is None else batch[index]
