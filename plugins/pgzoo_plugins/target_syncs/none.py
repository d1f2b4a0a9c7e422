from torch import Tensor, nn

from pgzoo import TargetSync


class NoSync(TargetSync):
    """target = online"""

    def follow[Module: nn.Module](self, network: Module) -> Module:
        return network

    def blend(self, target: Tensor, online: Tensor) -> None:
        """There is no twin to move."""
