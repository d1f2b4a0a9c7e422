"""Records play as rollouts for a feed, and keeps the agent's scaling up to date."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from pgzoo.envs.batch import EnvBatch
from pgzoo.learning.agent import Act
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import blank_rollout
from pgzoo.learning.uniform import uniform_actions
from pgzoo.parts.batches import Rollout
from pgzoo.parts.leaves import Array
from pgzoo.planning.plan import Plan
from pgzoo.training.player import Player

_MAX_UNSEEN_ROWS = 1024


class RolloutCollector(Player):
    """The `Collector` that feeds are given."""

    def __init__(self, plan: Plan, learner: Learner, envs: EnvBatch, act: Act, budget: int) -> None:
        self._agent = learner.agent
        self._reward_scaler = learner.reward_scaler if plan.options["scale_rewards"] else None
        self._gamma, self._clip_rewards = plan.options["gamma"], plan.options["clip_rewards"]
        # A minibatch updater's first rollout is too long to lose to observations that are all 0.
        self._merge_first_rollout = learner.in_minibatches
        self._discounted = np.zeros(envs.count)
        self._squares = 0.0
        self._unseen: list[Array] = []
        self._unseen_rows = 0
        self.exchange: Callable[[Any], torch.Tensor] | None = None
        """Set on a rank, whose scaling follows what all the ranks have seen."""
        self.joint_steps = 0
        """Of all the ranks, up to the latest rollout."""
        self._allocate(1, envs.count)
        super().__init__(envs, plan.env.name, act, budget)

    def segment(self, length: int, uniform: bool = False) -> Rollout:
        before = self._begin()
        left, count = int(self.budget) - before, self.envs.count
        rows, active = max(1, min(length, left // count)), self._everyone[:left]
        if rows != len(self._tape[0]):
            self._allocate(rows, count)
        self._row = 0
        for _ in range(rows):
            self._step(active, uniform)
        rollout = self._rollout
        if len(active) < count:
            rollout = Rollout(*(tensor[:, :left] for tensor in rollout.tensors()))
        self._end(before, self._tape[0][:, :left])
        return rollout

    def episodes(self, count: int, group: int = 1) -> Rollout | None:
        before, finished = self._begin(), len(self.finished)
        if group == 1:
            columns = self._play_out(count)
        else:
            seeds = torch.randint(2**31, (count // group,)).repeat_interleave(group)
            rounds = []
            for share in seeds.split(self.envs.count):  # type: ignore[no-untyped-call]
                self.restart(range(len(share)), share.tolist())
                rounds.append(self._play_out(len(share)))
            columns = [np.concatenate(pieces) for pieces in zip(*rounds, strict=True)]
        self._end(before, columns[0])
        if len(self.finished) - finished < count:
            return None
        return Rollout(*map(torch.from_numpy, columns))

    def _play_out(self, count: int) -> list[Array]:
        self._row = 0
        lengths = np.zeros(self.envs.count, np.int64)
        previous: Sequence[int] = ()
        for active in self.play(count):
            if len(active) != len(previous):
                previous, mask = active, np.isin(self._everyone, active)
            lengths += mask
            if self._row == len(self._tape[0]):
                self._grow()
        # An environment steps in every row until its share is done.
        taken = np.arange(self._row) < lengths[:, None]
        return [array[: self._row].swapaxes(0, 1)[taken][:, None] for array in self._tape]

    def state_dict(self) -> dict[str, Any]:
        return {
            "envs": self.envs.state_dict(),
            "steps": self.steps,
            "totals": self._totals,
            "elapsed": self._elapsed,
            "discounted": self._discounted,
            "unseen": np.concatenate([self.envs.observation[:0], *self._unseen]),
        }

    def load_state_dict(self, state: dict[str, Any]) -> int:
        """Returns how many environments could not be put back where they were."""
        self.steps = state["steps"]
        self._totals[:], self._elapsed[:] = state["totals"], state["elapsed"]
        self._discounted[:] = state["discounted"]
        self._unseen = [state["unseen"]]
        self.joint_steps, self._unseen_rows = map(
            int, self._joint(self.steps, len(state["unseen"]))
        )
        lost = self.envs.load_state_dict(state["envs"])
        self._forget(lost)
        return len(lost)

    def _step(self, active: Sequence[int], uniform: bool = False) -> list[int]:
        envs, row = self.envs, self._row
        observation, action, reward, following, terminated, truncated, step, output = self._tape
        outputs = (self._act_uniformly if uniform else self.act)(*self._inputs)
        observation[row], step[row] = envs.observation, self._elapsed
        output[row], action[row] = outputs[0], outputs[1]
        ended = self.apply(outputs[2], active)
        earned = np.sign(envs.reward) if self._clip_rewards else envs.reward
        reward[row], following[row] = earned, envs.next_observation
        terminated[row], truncated[row] = envs.terminated, envs.truncated
        self._row = row + 1
        discounted = self._discounted
        discounted *= self._gamma
        discounted += earned
        self._squares += float(discounted.dot(discounted))
        for index in ended:
            discounted[index] = 0
        return ended

    def _act_uniformly(self, row: Array, step: Array) -> Sequence[Array]:
        action = uniform_actions(self._agent.spaces, row)
        sent = self._agent.decoder(action.to(self._agent.device))
        return self._tape[-1][0], action.numpy(), sent.cpu().numpy()

    def _begin(self) -> int:
        """Observation statistics change only here, so an update sees the policy that acted.

        They are merged in blocks that grow with the run, which makes them nearly free.
        """
        if self._unseen_rows > min(self.joint_steps // 16, _MAX_UNSEEN_ROWS):
            self._merge_unseen()
        return self.steps

    def _merge_unseen(self) -> None:
        self._agent.encoder.observe(np.concatenate(self._unseen), self.exchange)
        self._unseen, self._unseen_rows = [], 0

    def _end(self, before: int, observations: Array) -> None:
        taken, squares = self._joint(self.steps - before, self._squares)
        self.joint_steps += int(taken)
        if self._agent.encoder.standardise:
            self._unseen.append(observations.copy().reshape(self.steps - before, -1))
            self._unseen_rows += int(taken)
            if self._merge_first_rollout and not before:
                self._merge_unseen()
        if self._reward_scaler is not None:
            self._reward_scaler.observe(squares, int(taken))
        self._squares = 0.0

    def _joint(self, *numbers: float) -> Sequence[float]:
        return numbers if self.exchange is None else self.exchange(numbers).sum(0).tolist()

    def _allocate(self, length: int, width: int) -> None:
        self._rollout = blank_rollout(self._agent, (length, width))
        self._tape = self._rollout.arrays

    def _grow(self) -> None:
        old = self._tape
        self._allocate(2 * self._row, self.envs.count)
        for new, array in zip(self._tape, old, strict=True):
            new[: self._row] = array
