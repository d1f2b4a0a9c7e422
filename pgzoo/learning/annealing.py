"""The options that were given as `START:END`."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from pgzoo.base.options import Annealed


class Annealing(nn.Module):
    """Has a buffer for each, in the order of `ends`, so that a saved agent keeps their values."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__()
        self.ends = {name: v.ends for name, v in options.items() if isinstance(v, Annealed)}
        for name, (start, _) in self.ends.items():
            self.register_buffer(f"{name}_now", torch.tensor(start))

    def values(self) -> dict[str, torch.Tensor]:
        return dict(zip(self.ends, self.buffers(), strict=True))
