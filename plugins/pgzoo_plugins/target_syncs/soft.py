from torch import Tensor

from pgzoo import TargetSync


class SoftSync(TargetSync):
    """target ← (1 − τ) target + τ online, at every update."""

    def __init__(self, tau: float) -> None:
        super().__init__()
        self.tau = tau

    def blend(self, target: Tensor, online: Tensor) -> None:
        if target.is_floating_point():
            target.lerp_(online, self.tau)
        else:
            target.copy_(online)  # counters and flags have no values in between
