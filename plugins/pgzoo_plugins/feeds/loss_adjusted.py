import numpy as np
from numpy.typing import NDArray

from pgzoo import Plan
from pgzoo_plugins.feeds.prioritised import PrioritisedReplay


class LossAdjustedReplay(PrioritisedReplay):
    """P(i) ∝ max(|δ_i|, κ)^α, with no weights. Huber's loss at the same κ takes their place."""

    def __init__(
        self,
        plan: Plan,
        batch_size: int,
        warmup_steps: int,
        updates_per_step: float,
        priority_exponent: float,
        small_error: float,
    ) -> None:
        super().__init__(plan, batch_size, warmup_steps, updates_per_step, priority_exponent, 0)
        self.small_error = small_error

    def correction(self, progress: float) -> float:
        return 0

    def priorities(self, errors: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.maximum(errors / self.small_error, 1) ** self.alpha
