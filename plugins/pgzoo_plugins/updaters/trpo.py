from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pgzoo import (
    Advantage,
    Baseline,
    EpochUpdater,
    MakeOptimizer,
    Minibatch,
    Policy,
    Rollout,
    can_skip,
    sampled_kl,
)

_SHRINK, _MOST_TRIES = 0.8, 10


class TrustRegion(EpochUpdater):
    """Maximise mean(A · π / π_behaviour), subject to mean KL(π_behaviour ‖ π) ≤ δ.

    With gradient g and Fisher matrix F, the step is √(2δ / gᵀF⁻¹g) · F⁻¹g. The policy takes
    it in `begin`, and `forward` fits the critic.
    """

    def __init__(
        self,
        policy: Policy,
        baseline: Baseline,
        advantage: Advantage,
        make_optimizer: MakeOptimizer,
        epochs: int,
        batch_size: int,
        standardize: bool,
        max_kl: float,
        line_search: bool,
        cg_steps: int,
        cg_damping: float,
    ) -> None:
        super().__init__(policy, baseline, advantage, epochs, batch_size, standardize)
        self.policy_weights = make_optimizer({policy: 0.0})
        self.critic_optimizer = make_optimizer({baseline: baseline.lr})
        self.max_kl, self.line_search = max_kl, line_search
        self.cg_steps, self.damping = cg_steps, cg_damping

    def begin(self, rollout: Rollout) -> dict[str, Tensor]:
        notes = super().begin(rollout)
        flat = self.policy_weights
        limit = self.max_kl * flat.schedule**2  # the step then shrinks as a rate does
        with torch.enable_grad():
            gain, kl = self._gain_and_kl(rollout, notes["advantage"])
            gradient, slope = flat.gradient(gain, keep_graph=True), flat.gradient(kl, twice=True)

            def fisher_times(vector: Tensor) -> Tensor:
                return flat.gradient(slope @ vector, keep_graph=True) + self.damping * vector

            direction = conjugate_gradient(fisher_times, gradient, self.cg_steps)
        step = direction * (2 * limit / (direction @ gradient + 1e-20)).sqrt()
        flat.grad_norm.copy_(gradient.norm() + 0 * step.sum())  # the run ends if this is NaN

        start, taken, best = flat.weights.clone(), torch.zeros(()), gain.detach()
        for tries in range(_MOST_TRIES if self.line_search else 1):
            flat.weights.copy_(start + _SHRINK**tries * step)
            new_gain, kl = self._gain_and_kl(rollout, notes["advantage"])
            safe = ((kl <= limit) & (new_gain > gain)) | (not self.line_search)
            first = safe & (taken == 0)
            taken, best = torch.where(first, _SHRINK**tries, taken), new_gain.where(first, best)
            if can_skip(first):
                break
        flat.weights.copy_(start + taken * step)
        return notes | {"policy_loss": -best, "step_share": taken}

    def forward(self, batch: Minibatch) -> dict[str, Tensor]:
        loss = self.value_loss(batch)
        self.critic_optimizer.minimize(loss)
        return {"value_loss": loss}

    def _gain_and_kl(self, rollout: Rollout, advantage: Tensor) -> tuple[Tensor, Tensor]:
        assert rollout.observe_again is not None
        behaviour: Any = rollout.behaviour
        distribution = self.policy.distribution(self.policy(rollout.observe_again()))
        log_ratio = distribution.log_prob(rollout.action) - rollout.log_prob
        kl = (
            behaviour.kl(distribution).mean() if hasattr(behaviour, "kl") else sampled_kl(log_ratio)
        )
        return (log_ratio.exp() * advantage).mean(), kl


def conjugate_gradient(times: Callable[[Tensor], Tensor], target: Tensor, steps: int) -> Tensor:
    """Approach the x with `times(x) = target`, where `times` is a positive definite matrix."""
    solution, residual, direction = torch.zeros_like(target), target, target
    first = left = residual @ residual
    going = first > 0
    for _ in range(steps):
        product = times(direction)
        curvature = direction @ product
        # Only rounding or a stale behaviour can make the curvature negative.
        going = going & (left > 1e-10 * first) & (curvature > 0)
        if can_skip(~going):
            break
        length = torch.where(going, left / curvature, 0)
        solution, residual = solution + length * direction, residual - length * product
        before, left = left, residual @ residual
        direction = residual + torch.where(going, left / before, 0) * direction
    return solution
