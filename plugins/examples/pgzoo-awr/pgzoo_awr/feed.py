from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from pgzoo import Collector, Feed, Rollout


class RecentSegments(Feed):
    def __init__(self, envs: int, rollout_steps: int, kept_segments: int, reuse: int) -> None:
        self.length, self.reuse = rollout_steps, reuse
        # These two let the core compile the update, and choose its threads and device.
        self.shape = (rollout_steps, envs)
        self.steps_per_update = rollout_steps * envs / reuse
        self.kept: deque[list[Tensor]] = deque(maxlen=kept_segments)

    def batches(self, collector: Collector) -> Iterator[Rollout]:
        self.kept.append([tensor.clone() for tensor in collector.segment(self.length).tensors()])
        for index in torch.randint(len(self.kept), (self.reuse,)).tolist():
            yield Rollout(*self.kept[index])

    def state_dict(self) -> dict[str, Any]:
        return {"kept": list(self.kept)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.kept.extend(state["kept"])
