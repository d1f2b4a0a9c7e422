"""Between a batch's observations and actions, nested as their spaces are, and flat rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.leaves import Leaf, nest
from pgzoo.parts.observations import ObservationLayout
from pgzoo.parts.spaces import Spaces


def values_in(rows: Tensor, layout: ObservationLayout) -> Tensor:
    """Like `ObservationLayout.values`, of a tensor."""
    rest = rows[..., layout.values_start :]
    dtype = torch.float64 if layout.wide else torch.float32
    return rest.view(dtype) if layout.images and rest.numel() else rest


def pack_batch(spaces: Spaces, observation: Any, rows: Tensor, final: Tensor | None = None) -> None:
    """Tensor code. A value that its space rules out becomes NaN, which the loop looks for.

    The observations that are `final` need no legal action.
    """
    layout = spaces.observations
    for leaf in layout.leaves:
        place = (rows if leaf in layout.images else values_in(rows, layout))[:, leaf.columns]
        values = _batch_of(leaf, observation, len(rows), place.dtype).to(rows.device)
        if leaf.limits and place.is_floating_point():
            low, high = (torch.tensor(each.tolist(), device=rows.device) for each in leaf.limits)
            values = values.float()
            fits = (values >= low) & (values <= high) & (values == values.round())
            if leaf is layout.mask:
                values = values if final is None else values.masked_fill(final[:, None], 1)
                for choices in values.split_with_sizes(spaces.actions.counts, -1):
                    fits = fits & (choices.sum(-1, True) > 0)
            values = values.masked_fill(~fits, torch.nan)
        place.copy_(values)


def unpack_batch(layout: ActionLayout, sent: Tensor) -> Any:
    """Like `ActionLayout.unpack`, of a batch."""
    if not layout.nested:
        return sent.clone()
    pieces = (
        sent[:, leaf.columns].reshape(-1, *leaf.shape).to(dtype_of(leaf.space.dtype), copy=True)
        for leaf in layout.leaves
    )
    return nest(layout.space, pieces)


def dtype_of(dtype: Any) -> torch.dtype:
    found: torch.dtype = getattr(torch, np.dtype(dtype).name)
    return found


def one_for_each(name: str, given: Any, count: int) -> Tensor:
    """A reward or a flag, as `[count]`."""
    values = as_tensor(given)
    if values.shape != (count,):
        raise ValueError(f"{name} has shape {[*values.shape]}, not [{count}]: one for each copy")
    return values


def as_tensor(given: Any) -> Tensor:
    # NumPy makes arrays of other libraries' too, and torch refuses read-only or reversed ones.
    return given.detach() if isinstance(given, Tensor) else torch.from_numpy(np.array(given))


def _batch_of(leaf: Leaf, observation: Any, count: int, stored_as: torch.dtype) -> Tensor:
    try:
        values = as_tensor(leaf.pick(observation))
    except LookupError, TypeError:
        raise ValueError(f"{leaf.name} is missing, or does not hold numbers") from None
    wanted = [count, *leaf.shape]
    if [n for n in values.shape if n != 1] != [n for n in wanted if n != 1]:
        raise ValueError(f"{leaf.name} has shape {[*values.shape]}, not {wanted}")
    if stored_as == torch.uint8 and values.dtype not in (torch.uint8, torch.bool):
        raise ValueError(f"{leaf.name} is {values.dtype}; its space is {leaf.space}")
    return values.reshape(count, leaf.size)
