from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pgzoo import Plan, Refused, ReplayRing, Rollout, Transitions
from pgzoo_plugins.feeds.replay import Replay

_LONGEST_STRETCH = 1000  # steps of an episode, after which they are relabelled as if it had ended


class HindsightReplay(Replay):
    """Stores each step again, as if a goal that its episode went on to achieve had been wanted."""

    def __init__(
        self,
        plan: Plan,
        batch_size: int,
        warmup_steps: int,
        updates_per_step: float,
        hindsight_goals: int,
    ) -> None:
        super().__init__(plan, batch_size, warmup_steps, updates_per_step)
        self.ring = ReplayRing(plan, per_step=1 + hindsight_goals)
        self.goals, self.clips = hindsight_goals, plan.options["clip_rewards"]
        self.layout = plan.spaces.observations
        leaves = {leaf.path: leaf for leaf in self.layout.leaves}
        self.achieved, self.desired = leaves["achieved_goal",], leaves["desired_goal",]
        with plan.env.make() as env:
            if not env.has_wrapper_attr("compute_reward"):
                raise Refused(f"Hindsight needs compute_reward, which '{plan.env.name}' lacks.")
            self.reward_for = env.get_wrapper_attr("compute_reward")
            self.ends_for = getattr(env.unwrapped, "compute_terminated", None)
        self.episodes: list[list[list[Any]]] = [[] for _ in range(plan.options["envs"])]

    def store(self, step: Rollout) -> int:
        count = super().store(step)
        for index, episode in enumerate(self.episodes[:count]):
            episode.append([array[0, index].copy() for array in step.to("cpu").arrays[:6]])
            if any(episode[-1][4:]) or len(episode) == _LONGEST_STRETCH:
                self.relabel([np.array(field) for field in zip(*episode, strict=True)])
                episode.clear()
        return count

    def preload(self, demos: Rollout) -> None:
        super().preload(demos)
        ends = np.flatnonzero(~demos.continues.numpy())[:-1] + 1
        for fields in zip(*(np.split(a[:, 0], ends) for a in demos.arrays[:6]), strict=True):
            self.relabel(fields)

    def relabel(self, fields: Sequence[NDArray[Any]]) -> None:
        length = len(fields[2])
        steps = np.arange(length).repeat(self.goals)
        later = steps + (torch.rand(len(steps)).numpy() * (length - steps)).astype(int)
        before, action, reward, after, terminated, truncated = (each[steps] for each in fields)
        goals = self._goal(fields[3], self.achieved)[later]
        self._goal(before, self.desired)[:] = self._goal(after, self.desired)[:] = goals
        shape, dtype = (-1, *self.achieved.shape), self.achieved.space.dtype
        both = (
            each.reshape(shape).astype(dtype) for each in (self._goal(after, self.achieved), goals)
        )
        for index, pair in enumerate(zip(*both, strict=True)):
            reward[index] = np.squeeze(self.reward_for(*pair, {}))
            if self.ends_for:
                terminated[index] = self.ends_for(*pair, {})
        arrays = before, action, np.sign(reward) if self.clips else reward, after, terminated
        self.ring.extend(Transitions(*map(torch.from_numpy, (*arrays, truncated))))

    def cycle(self, envs: int) -> int:
        return 0

    def state_dict(self) -> dict[str, Any]:
        episodes = [[*map(np.array, zip(*episode, strict=True))] for episode in self.episodes]
        return super().state_dict() | {"episodes": episodes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.episodes = [[*map(list, zip(*each, strict=True))] for each in state["episodes"]]

    def _goal(self, rows: NDArray[Any], leaf: Any) -> NDArray[Any]:
        return (rows if leaf in self.layout.images else self.layout.values(rows))[:, leaf.columns]
