"""Replays a trunk's memory over recorded steps, so that a gradient can flow back in time."""

import torch
from torch import Tensor

from pgzoo.parts.batches import Rollout
from pgzoo.parts.kinds import Trunk


def unroll(trunk: Trunk, embedded: Tensor, recorded: Tensor, raw: Rollout) -> tuple[Tensor, Tensor]:
    """The features at each step, and the memory after it. All are `[T, B, …]`.

    Time is cut into stretches of the trunk's horizon. Each begins from the memory that was
    `recorded` there, so they can all run side by side. So does what follows a truncation.
    """
    steps, columns = raw.step.shape
    length = min(trunk.horizon, steps)
    stretches = -(-steps // length)

    def fold(values: Tensor) -> Tensor:
        padding = values.new_zeros(stretches * length - steps, *values.shape[1:])
        padded = torch.cat((values, padding)) if len(padding) else values
        return torch.unflatten(padded, 0, (stretches, length)).transpose(0, 1).flatten(1, 2)

    def unfold(rows: list[Tensor]) -> Tensor:
        side_by_side = torch.unflatten(torch.stack(rows), 1, (stretches, columns))
        return side_by_side.transpose(0, 1).flatten(0, 1)[:steps]

    starts, features, memories = fold(recorded), [], []
    memory, under_way = starts[0], fold((raw.step != 0).unsqueeze(-1).float())
    cut = fold(raw.truncated.unsqueeze(-1))
    for turn, row in enumerate(fold(embedded).unbind()):
        memory = torch.where(cut[turn - 1], starts[turn], memory) if turn else memory
        output, memory = trunk.recall(row, memory * under_way[turn])
        features.append(output)
        memories.append(memory)
    return unfold(features), unfold(memories)
