"""Target networks. A target-sync part says only how one tensor follows another."""

import copy
from abc import ABC, abstractmethod
from itertools import pairwise

import torch
from torch import Tensor, nn

from pgzoo.base.tensors import lay_flat


class TargetSync(nn.Module, ABC):
    updates: Tensor
    """How many updates there have been, the one being synced included."""

    def __init__(self) -> None:
        super().__init__()
        self.targets = nn.ModuleList()
        self.register_buffer("updates", torch.zeros((), dtype=torch.int64))
        self._online: list[nn.Module] = []
        self._pairs: list[tuple[Tensor, Tensor]] = []

    @abstractmethod
    def blend(self, target: Tensor, online: Tensor) -> None:
        """Move `target` towards `online`, in place."""

    def follow[Module: nn.Module](self, network: Module) -> Module:
        """A frozen twin of the network in eval mode, which is synced after every update."""
        target = copy.deepcopy(network).requires_grad_(False).eval()
        self._online.append(network)
        self.targets.append(target)
        return target

    def bind(self) -> None:
        """Pair up the tensors. The core calls this once the optimizers have laid them out."""
        for target, online in zip(self.targets, self._online, strict=True):
            weights = [parameter.detach() for parameter in online.parameters()]
            if (flat := _as_one_view(weights)) is not None:
                target_flat = lay_flat(target.parameters())
                self.register_buffer(f"flat_{len(self._pairs)}", target_flat, persistent=False)
                self._pairs.append((target_flat, flat))
            else:
                self._pairs += zip(target.parameters(), weights, strict=True)
            self._pairs += zip(target.buffers(), online.buffers(), strict=True)

    def catch_up(self) -> None:
        """Make every target equal to its twin."""
        for target, online in self._pairs:
            target.copy_(online)

    def forward(self) -> None:
        if self._pairs:
            self.updates.add_(1)
        for target, online in self._pairs:
            self.blend(target, online)


def _as_one_view(tensors: list[Tensor]) -> Tensor | None:
    """The tensors as one flat view, if they lie side by side in one storage."""
    if len({tensor.untyped_storage().data_ptr() for tensor in tensors}) != 1 or any(
        a.storage_offset() + a.numel() != b.storage_offset() for a, b in pairwise(tensors)
    ):
        return None
    return tensors[0].as_strided([sum(tensor.numel() for tensor in tensors)], [1])
