from collections.abc import Iterator
from typing import Any

from pgzoo import Collector, Feed, Plan, Replayed, ReplayRing, Rollout

_MOST_FIRST_UPDATES = 5000


class Replay(Feed):
    def __init__(
        self, plan: Plan, batch_size: int, warmup_steps: int, updates_per_step: float
    ) -> None:
        self.shape = (batch_size,)
        self.steps_per_update = 1 / updates_per_step
        self.warmup_steps, self.updates_per_step = warmup_steps, updates_per_step
        self.ring = ReplayRing(plan)
        self.updates_due = 0.0

    def batches(self, collector: Collector) -> Iterator[Replayed]:
        warming_up = self.ring.stored < self.warmup_steps
        count = self.store(collector.segment(1, uniform=warming_up))
        if not warming_up:
            self.updates_due += count * self.updates_per_step
        while self.updates_due > 1 - 1e-9:
            self.updates_due -= 1
            yield self.sample(collector.steps / collector.budget)

    def preload(self, demos: Rollout) -> None:
        self.ring.extend(
            demos.like([each[:, 0] for each in demos.tensors()]), demos.continues[:, 0]
        )
        self.updates_due += min(len(self.ring), _MOST_FIRST_UPDATES)  # the policy is held in these

    def cycle(self, envs: int) -> int:
        _, calls = float(envs * self.updates_per_step).as_integer_ratio()
        return calls if self.ring.stored >= self.warmup_steps and self.updates_due < 1 else 0

    def skip(self, steps: int) -> None:
        self.ring.stored += steps
        self.updates_due = (self.updates_due + steps * self.updates_per_step) % 1

    def store(self, step: Rollout) -> int:
        return self.ring.store(step)

    def sample(self, progress: float) -> Replayed:
        return self.ring.sample()

    def state_dict(self) -> dict[str, Any]:
        return {**self.ring.state_dict(), "updates_due": self.updates_due}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.ring.load_state_dict(state)
        self.updates_due = state["updates_due"]
