"""Keeps the learner's scaling up to date with what a collector sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.tensors import quick_view
from pgzoo.envs.batch import EnvBatch
from pgzoo.learning.learner import Learner
from pgzoo.learning.reward_scaler import SURPRISE
from pgzoo.parts.leaves import Array
from pgzoo.planning.plan import Plan

_MOST_STEPS, _MOST_VALUES = 4000, 2**22  # in a block
_LARGEST_SAMPLE = 2**15  # observations, about, that are taken from one rollout
_TENSORS = ("discounted", "squares", "largest", "second")


class ScalingStatistics:
    """They are merged in blocks that grow with the run, which makes them nearly free."""

    def __init__(self, plan: Plan, learner: Learner, envs: EnvBatch) -> None:
        self._encoder, self._blank = learner.agent.encoder, envs.observation[:0]
        self._scaler = learner.reward_scaler if plan.options["scale_rewards"] else None
        self._gamma = torch.tensor(plan.options["gamma"], dtype=torch.float64, device=envs.device)
        # A minibatch updater's first rollout is too long to lose to observations that are all 0.
        self._merges_first_rollout = learner.in_minibatches
        self.wants_rows = self._encoder.wants_rows
        self.exchange: Any = None
        """Set on a rank, whose scaling follows what all the ranks have seen."""
        self.joint_steps = 0
        """Of all the ranks, up to the latest rollout."""
        self.is_due = False
        """Whether to `merge_observations`. That waits for the next rollout, so that an update
        sees the policy that acted."""
        self._unseen: list[Array] = []
        self._merged_at = 0
        self._largest_block = min(_MOST_STEPS, _MOST_VALUES // self._blank.shape[1])
        # For each environment: its discounted return and the sum of that's squares, and the sizes
        # of its two largest rewards.
        self._of_envs = torch.zeros(
            len(_TENSORS), envs.count, dtype=torch.float64, device=envs.device
        )
        self._credible = self._of_envs.new_tensor(learner.reward_scaler.credible)

    def follow(self, reward: Tensor, ended: Tensor) -> None:
        """Tensor code for each step."""
        if self._scaler is None:
            return
        discounted, squares, largest, second = self._of_envs.unbind()
        if self._scaler.robust:
            size = reward.abs()
            second.copy_(torch.maximum(second, torch.minimum(largest, size)))
            largest.copy_(torch.maximum(largest, size))
            limit = torch.maximum(self._credible, second * SURPRISE)
            reward = reward.clamp(-limit, limit)
        discounted.mul_(self._gamma).add_(reward)
        squares.add_(discounted * discounted)
        discounted.masked_fill_(ended, 0)

    @property
    def steps_before_merging(self) -> int:
        largest = min(self._largest_block, self._merged_at // 4)
        return 0 if self.is_due else self._merged_at + largest - self.joint_steps

    def add(self, observations: Any, steps: int) -> None:
        """After each rollout, with a `quick_view` of its observations."""
        self.joint_steps += steps if self.exchange is None else int(self._joint([steps]).sum())
        if self.wants_rows:
            rows = observations.reshape(-1, self._blank.shape[1])
            rows = rows[:: len(rows) // _LARGEST_SAMPLE | 1]
            self._unseen.append(rows.numpy(force=True) if isinstance(rows, Tensor) else rows.copy())
        block = self.joint_steps - self._merged_at
        if block > self._largest_block or 4 * block > self._merged_at:
            self._merge_rewards(block)
            first, self._merged_at = not self._merged_at, self.joint_steps
            self.is_due = self.wants_rows and self.joint_steps >= self._encoder.fewest_rows
            if first and self.is_due and self._merges_first_rollout:
                self.merge_observations()

    def merge_observations(self) -> None:
        self._encoder.observe(self._rows(), self.exchange)
        self._unseen, self.is_due, self.wants_rows = [], False, self._encoder.wants_rows

    def state_dict(self) -> dict[str, Any]:
        own = {"merged_at": self._merged_at, "is_due": self.is_due, "unseen": self._rows()}
        return own | dict(zip(_TENSORS, self._of_envs.numpy(force=True), strict=True))

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.joint_steps = int(self._joint([state["steps"]]).sum())
        self._merged_at, self.is_due = state["merged_at"], state["is_due"]
        self._unseen = [state["unseen"]]
        self._of_envs.copy_(torch.from_numpy(np.array([state[name] for name in _TENSORS])))

    def _rows(self) -> Array:
        return np.concatenate([self._blank, *self._unseen])

    def _merge_rewards(self, steps: int) -> None:
        if self._scaler is not None:
            _, squares, largest, second = self._of_envs.numpy(force=True)
            found = self._joint([squares.sum(), second.max(), largest.max()]).T
            self._scaler.observe(found[0].sum(), steps, found[1].max(), found[2].max())
            self._credible.fill_(self._scaler.credible)
            quick_view(self._of_envs)[1] = 0

    def _joint(self, numbers: Sequence[float]) -> Array:
        """Each rank's, `[ranks, N]`."""
        return np.array([numbers]) if self.exchange is None else self.exchange(numbers).numpy()
