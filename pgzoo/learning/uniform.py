"""Actions drawn evenly from all that are legal, whatever the policy."""

import torch
from torch import Tensor

from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces


def uniform_actions(spaces: Spaces, rows: Array) -> Tensor:
    """For raw rows `[B, width]`, in the policy's units."""
    layout, counts = spaces.observations, spaces.actions.counts
    continuous = 2 * torch.rand(len(rows), len(spaces.actions.bounded)) - 1
    if not counts:
        return continuous
    scores = 1 + torch.rand(len(rows), sum(counts))
    if layout.mask is not None:
        scores *= torch.from_numpy(layout.values(rows)[:, layout.mask.columns])
    choices = torch.stack([each.argmax(-1) for each in scores.split_with_sizes(counts, -1)], -1)
    return choices if spaces.actions.discrete else torch.cat((choices, continuous), -1)
