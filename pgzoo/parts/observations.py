"""How an observation maps to a flat row of numbers."""

from collections.abc import Container
from contextlib import suppress
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box

from pgzoo.base.errors import Refused
from pgzoo.parts.leaves import MAX_FEATURES, Array, Leaf, lay_out, leaves_of, nest

MASK_KEY = "action_mask"
_SMALLEST_IMAGE_SIDE = 10
_EXACT_IN_FLOAT32 = 2**24


class ObservationLayout:
    """An observation as one raw row of `width`, which the agent encodes into `size` features.

    Both begin with the `pixels` of the `images`. The other values follow: `continuous` ones from
    Boxes, then discrete ones, and last the `mask` of legal actions, if there is one. They are
    float64 in a `wide` layout, and otherwise float32.
    """

    def __init__(self, space: Space[Any], masked: bool = False, wide: bool = False) -> None:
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

        # A row with pixels is bytes, and so are its other values, with their own alignment.
        self.wide = wide and self.continuous > 0
        self.value_dtype = np.dtype(np.float64 if self.wide else np.float32)
        size = self.value_dtype.itemsize
        self.values_start = -(-self.pixels // size) * size
        self.width = self.values_start + (size if self.images else 1) * values
        in_bytes = self.images or all(leaf.space.dtype == np.uint8 for leaf in leaves)
        self.dtype = np.dtype(np.uint8) if in_bytes else self.value_dtype
        self.vector_shape = (self.width,) if isinstance(space, Box) and not in_bytes else None
        """An array of this shape is its own row."""

    def features(self, *path: str | int) -> slice:
        """Where one array of a Dict or Tuple lies among the encoded features, by its keys."""
        start = 0
        for leaf in (*self.images, *self._values):
            size = sum(leaf.counts) if leaf in self.discrete else leaf.size
            if leaf.path == path:
                return slice(start, start + size)
            start += size
        names = ", ".join(leaf.name for leaf in self.leaves)
        raise Refused(f"The observation has no array at {list(path)}. It has: {names}.")

    def values(self, rows: Array) -> Array:
        """A view of all in the rows that is not a pixel."""
        return rows[..., self.values_start :].view(self.value_dtype) if self.images else rows

    def name_of(self, column: int) -> str:
        """Of one of the `values`."""
        leaf = next(leaf for leaf in self._values if column < leaf.columns.stop)
        index = [int(each) for each in np.unravel_index(column - leaf.start, leaf.shape or (1,))]
        return f"{leaf.name}{index if leaf.shape else ''}"

    def unpack(self, row: Array) -> Any:
        """The observation that a row holds."""
        arrays = (
            (row if leaf in self.images else self.values(row))[leaf.columns]
            .astype(leaf.space.dtype)
            .reshape(leaf.shape)[()]
            for leaf in self.leaves
        )
        return nest(self.space, arrays)

    def pack(self, observation: Any, row: Array, skipped: Container[Leaf] = ()) -> None:
        """Copy an observation into a row."""
        if type(observation) is np.ndarray and observation.shape == self.vector_shape:
            row[...] = observation
            return
        for leaves, place in ((self.images, row), (self._values, self.values(row))):
            for leaf in leaves:
                if leaf not in skipped:
                    place[leaf.columns] = _checked(leaf, observation, place.dtype)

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
    return picture_axes(space) if space.dtype == np.uint8 else None


def picture_axes(space: Space[Any]) -> tuple[int, int] | None:
    """The same, of a Box of any dtype."""
    shape = space.shape or ()
    if not isinstance(space, Box) or not 2 <= len(shape) <= 4:
        return None
    first = int(len(shape) == 4 or (len(shape) == 3 and _has_channels_first(*shape)))
    return (first, first + 1) if min(shape[first : first + 2]) >= _SMALLEST_IMAGE_SIDE else None


def _has_channels_first(first: int, middle: int, last: int) -> bool:
    """A square of image size is the picture. Failing that, the shorter end is the channels."""
    if middle >= _SMALLEST_IMAGE_SIDE and (first == middle) != (middle == last):
        return middle == last
    return first < last


def needs_float64(space: Space[Any], example: Any = None) -> bool:
    """Whether a Box is declared with more digits than float32 has, or is given with more."""
    for leaf in leaves_of(space, "observation"):
        box = leaf.space
        if isinstance(box, Box) and box.dtype != np.uint8:
            large = (
                box.low.min(initial=0) < -_EXACT_IN_FLOAT32
                or box.high.max(initial=0) > _EXACT_IN_FLOAT32
            )
            if box.dtype == np.float64 or (large and box.low.dtype.kind != "f"):
                return True
            with suppress(LookupError, TypeError, ValueError):
                if np.asarray(leaf.pick(example)).dtype in (np.float64, np.int64):
                    return True
    return False


def _checked(leaf: Leaf, observation: Any, stored_as: np.dtype[Any]) -> Array:
    try:
        values = np.asarray(leaf.pick(observation))
    except LookupError, TypeError:
        raise ValueError(f"{leaf.name} is missing") from None
    except ValueError:
        raise ValueError(
            f"{leaf.name} is ragged: it mixes numbers and arrays of several shapes. Join them with "
            f"np.hstack; its space is {leaf.space}"
        ) from None
    if values.size != leaf.size:
        raise ValueError(f"{leaf.name} has {values.size} values; its space is {leaf.space}")
    if values.dtype.kind not in "biuf":
        raise ValueError(
            f"{leaf.name} holds {values.dtype}, not numbers; its space is {leaf.space}"
        )
    in_bytes = stored_as == np.uint8 and values.dtype != np.uint8
    if (in_bytes or leaf.limits) and values.dtype.kind == "f" and (values != values.round()).any():
        what = "fractions" if np.isfinite(values).all() else "NaN"
        raise ValueError(f"{leaf.name} holds {what}; its space is {leaf.space}")
    if in_bytes and (values.min() < 0 or values.max() > 255):
        raise ValueError(f"{leaf.name} holds values outside 0 to 255; its space is {leaf.space}")
    # Swapped axes would be stored as noise.
    is_image = len(leaf.shape) > 1 and image_axes(leaf.space)
    if is_image and values.squeeze().shape != tuple(size for size in leaf.shape if size > 1):
        raise ValueError(f"{leaf.name} has shape {values.shape}; its space is {leaf.space}")
    values = values.ravel()
    if leaf.limits and np.count_nonzero((values < leaf.limits[0]) | (values > leaf.limits[1])):
        raise ValueError(f"{leaf.name} is {values.squeeze()}, outside {leaf.space}")
    return values
