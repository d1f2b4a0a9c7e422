import torch
from torch import Tensor

from pgzoo import TargetSync


class HardSync(TargetSync):
    """target ← online, at every `sync_every`-th update."""

    def __init__(self, sync_every: int) -> None:
        super().__init__()
        self.sync_every = sync_every

    def blend(self, target: Tensor, online: Tensor) -> None:
        target.copy_(torch.where(self.updates % self.sync_every == 0, online, target))
