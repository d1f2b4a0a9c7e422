"""How an observation maps to a flat row of numbers."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box

from pgzoo.base.errors import Refused
from pgzoo.parts.leaves import MAX_FEATURES, Array, Leaf, lay_out, leaves_of

MASK_KEY = "action_mask"
_SMALLEST_IMAGE_SIDE = 10
_EXACT_IN_FLOAT32 = 2**24


class ObservationLayout:
    """An observation as one raw row of `width`, which the agent encodes into `size` features.

    Both begin with the `pixels` of the `images`. The other values follow: `continuous` ones from
    Boxes, then discrete ones, and last the `mask` of legal actions, if there is one.
    """

    def __init__(self, space: Space[Any], masked: bool = False) -> None:
        self.space = space
        self.leaves = leaves = list(leaves_of(space, "observation"))
        self.mask = next(leaf for leaf in leaves if leaf.path == (MASK_KEY,)) if masked else None
        self.images = [leaf for leaf in leaves if image_axes(leaf.space)]
        boxes = [leaf for leaf in leaves if not (leaf.limits or image_axes(leaf.space))]
        self.discrete = [leaf for leaf in leaves if leaf.limits and leaf is not self.mask]
        self._values = [*boxes, *self.discrete, *([self.mask] if self.mask else [])]

        self.pixels, values = lay_out(self.images), lay_out(self._values)
        self.continuous = sum(leaf.size for leaf in boxes)
        self.mask_size = self.mask.size if self.mask else 0
        one_hot = sum(sum(leaf.counts) for leaf in self.discrete)
        self.size = self.pixels + self.continuous + one_hot + self.mask_size
        self._refuse_extremes()

        # A row with pixels is bytes. Its other values are float32, as four aligned bytes each.
        self.values_start = -(-self.pixels // 4) * 4
        self.width = self.values_start + (4 if self.images else 1) * values
        in_bytes = self.images or all(leaf.space.dtype == np.uint8 for leaf in leaves)
        self.dtype = np.dtype(np.uint8 if in_bytes else np.float32)
        self._vector_shape = (self.width,) if isinstance(space, Box) else None

    def values(self, rows: Array) -> Array:
        """A view of all in the rows that is not a pixel."""
        return rows[..., self.values_start :].view(np.float32) if self.images else rows

    def pack(self, observation: Any, row: Array) -> None:
        """Copy an observation into a row."""
        if type(observation) is np.ndarray and observation.shape == self._vector_shape:
            row[:] = observation
            return
        for leaves, place in ((self.images, row), (self._values, self.values(row))):
            for leaf in leaves:
                place[leaf.columns] = _checked(leaf, observation)

    def _refuse_extremes(self) -> None:
        if not 0 < self.size <= MAX_FEATURES:
            raise Refused(
                f"The observation space has {self.size:,} features, counting one for each "
                f"discrete value. pgzoo takes from 1 to {MAX_FEATURES:,}."
            )
        for leaf in self.discrete:
            if leaf.limits and np.abs(leaf.limits).max() > _EXACT_IN_FLOAT32:
                raise Refused(f"The observation space {leaf.space} starts too far from 0.")


def image_axes(space: Space[Any]) -> tuple[int, int] | None:
    """The axes of height and width, if the space is an image. All others count as channels.

    An image is a uint8 Box of `[H, W]`, `[H, W, C]`, `[C, H, W]` or `[frames, H, W, C]`.
    """
    shape = space.shape or ()
    if not isinstance(space, Box) or space.dtype != np.uint8 or not 2 <= len(shape) <= 4:
        return None
    first = int(len(shape) == 4 or (len(shape) == 3 and _has_channels_first(*shape)))
    return (first, first + 1) if min(shape[first : first + 2]) >= _SMALLEST_IMAGE_SIDE else None


def _has_channels_first(first: int, middle: int, last: int) -> bool:
    """A square of image size is the picture. Failing that, the shorter end is the channels."""
    if middle >= _SMALLEST_IMAGE_SIDE and (first == middle) != (middle == last):
        return middle == last
    return first < last


def _checked(leaf: Leaf, observation: Any) -> Array:
    try:
        values = np.asarray(leaf.pick(observation))
    except (LookupError, TypeError):
        raise ValueError(f"{leaf.name} is missing") from None
    if values.size != leaf.size:
        raise ValueError(f"{leaf.name} has {values.size} values; its space is {leaf.space}")
    if len(leaf.shape) > 1 and image_axes(leaf.space):
        # Floats from 0 to 1 would be stored as black, and swapped axes as noise.
        if values.dtype.kind == "f" and values.max() <= 1 and (values % 1).any():
            raise ValueError(f"{leaf.name} holds fractions; its space is {leaf.space}")
        if values.squeeze().shape != tuple(size for size in leaf.shape if size > 1):
            raise ValueError(f"{leaf.name} has shape {values.shape}; its space is {leaf.space}")
    values = values.ravel()
    if leaf.limits and np.count_nonzero((values < leaf.limits[0]) | (values > leaf.limits[1])):
        raise ValueError(f"{leaf.name} is {values.squeeze()}, outside {leaf.space}")
    return values
