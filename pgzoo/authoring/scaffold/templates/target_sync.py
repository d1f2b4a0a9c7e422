from torch import Tensor

import pgzoo


class Settling(pgzoo.TargetSync):
    """A soft sync that begins as a plain average, so that the random start is soon forgotten."""

    def __init__(self, least_rate: float) -> None:
        super().__init__()
        self.least_rate = least_rate

    def blend(self, target: Tensor, online: Tensor) -> None:
        if target.is_floating_point():
            target.lerp_(online, (1 / self.updates).clamp(min=self.least_rate))
        else:
            target.copy_(online)
