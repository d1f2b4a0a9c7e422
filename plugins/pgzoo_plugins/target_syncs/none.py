from typing import TypeVar

from torch import Tensor, nn

from pgzoo import TargetSync

Module = TypeVar("Module", bound=nn.Module)


class NoSync(TargetSync):
    """target = online"""

    def follow(self, network: Module) -> Module:
        return network

    def blend(self, target: Tensor, online: Tensor) -> None:
        """There is no twin to move."""
