"""Replays a trunk's memory over recorded steps, so that a gradient can flow back in time."""

import torch
from torch import Tensor

from pgzoo.parts.kinds import Trunk


def unroll(trunk: Trunk, embedded: Tensor, recorded: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
    """The features at each step, and the memory after it. All are `[T, B, …]`.

    Time is cut into stretches of the trunk's horizon. Each begins from the memory that was
    `recorded` there, so they can all run side by side.
    """
    steps, columns = step.shape
    length = min(trunk.horizon, steps)
    stretches = -(-steps // length)

    def fold(values: Tensor) -> Tensor:
        padding = values.new_zeros(stretches * length - steps, *values.shape[1:])
        padded = torch.cat((values, padding)) if len(padding) else values
        return torch.unflatten(padded, 0, (stretches, length)).transpose(0, 1).flatten(1, 2)

    def unfold(rows: list[Tensor]) -> Tensor:
        side_by_side = torch.unflatten(torch.stack(rows), 1, (stretches, columns))
        return side_by_side.transpose(0, 1).flatten(0, 1)[:steps]

    memory, features, memories = fold(recorded)[0], [], []
    under_way = (step != 0).unsqueeze(-1).float()
    for row, keep in zip(fold(embedded).unbind(), fold(under_way).unbind(), strict=True):
        output, memory = trunk.recall(row, memory * keep)
        features.append(output)
        memories.append(memory)
    return unfold(features), unfold(memories)
