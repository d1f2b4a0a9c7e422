"""Draws batches of episodes from a frozen policy, and the gradient that an estimator gives each."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice, pairwise
from typing import Any

import torch
from torch import Tensor, nn

from pgzoo.base.errors import RunFailed, blame
from pgzoo.base.seeds import Stream, derive_seed, own_streams
from pgzoo.compiler.native.machine import machine_if
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.optimizer import Optimizer
from pgzoo.parts.batches import Rollout, discounted_sum
from pgzoo.parts.credit import assign_credit
from pgzoo.parts.kinds import Policy
from pgzoo.planning.plan import Plan
from pgzoo.studies.gradients.moments import Array
from pgzoo.training.actor import Actor
from pgzoo.training.collector import RolloutCollector
from pgzoo.training.compilation import explorer_of
from pgzoo.training.env_batches import make_batch

_EPISODES_AT_ONCE = 32
_NO_BUDGET = 2**62


class FrozenPolicy:
    """`learner` is only read, but for a fresh one's scaling, which has yet to see any data."""

    def __init__(self, plan: Plan, learner: Learner, episodes: int, fresh: bool) -> None:
        options = plan.options
        self.episodes = episodes
        self.weights = [p for p in learner.agent.parameters() if p.requires_grad]
        self.truncated = False
        self._learner = learner
        self._batches_at_once = -(-_EPISODES_AT_ONCE // self.episodes)
        count = plan.env.fixed_count or max(options["envs"], _EPISODES_AT_ONCE * plan.env.agents)
        seeds = [derive_seed(options["seed"], Stream.EVALUATION, i) for i in range(count)]
        self._envs = make_batch(plan, seeds, options["episode_cap"], scoring=True)
        actor = Actor(learner.agent, explorer_of(plan, learner), count, machine_if(plan.is_native))

        def collector(owner: Learner) -> RolloutCollector:
            return RolloutCollector(plan, owner, self._envs, actor, _NO_BUDGET, length=256)

        if fresh:
            warming = collector(learner)
            for _ in range(2):  # what one round sees is merged as the next begins
                warming.episodes(count)
        self._collector = collector(Learner(plan))  # a spare takes the changes to the scaling

    def batches(self) -> Iterator[Rollout]:
        """Without end. Many environments at once are faster, so several batches share a round."""
        while True:
            rollout = self._collector.episodes(self.episodes * self._batches_at_once)
            assert rollout is not None
            self._collector.finished.clear()
            self.truncated |= bool((rollout.truncated & ~rollout.terminated).any())
            starts = (rollout.step[:, 0] == 0).nonzero()[:: self.episodes, 0].tolist()
            for start, end in pairwise([*starts, None]):
                with torch.no_grad():
                    batch = self._learner.prepare(
                        rollout.like([tensor[start:end] for tensor in rollout.tensors()])
                    )
                yield batch

    def gradients(self, batch: Rollout, weights: Sequence[Tensor]) -> Iterator[Array]:
        """Σ_t weight_t · ∇log π(a_t|s_t) for each set of weights, per episode, in reward units.

        A mean over steps would divide by the episodes' random length, which is a bias of its own.
        """
        policy = self._learner.agent.policy
        assert batch.observe_again is not None
        log_prob = policy.distribution(policy(batch.observe_again())).log_prob(batch.action)
        scale = self.episodes * float(self._learner.reward_scaler.factor)
        for weight in weights:
            parts = torch.autograd.grad(
                (weight * log_prob).sum(), self.weights, retain_graph=True, materialize_grads=True
            )
            yield torch.cat([part.flatten() for part in parts]).double().numpy() / scale

    def close(self) -> None:
        self._envs.close()


class Estimator:
    """An advantage with its own baseline, which starts from `state` where that has one."""

    def __init__(self, label: str, plan: Plan, policy: Policy, state: Mapping[str, Any]) -> None:
        self._label = label
        assembly = Assembly(plan, {"policy": policy})
        with own_streams(derive_seed(plan.options["seed"], Stream.WEIGHTS, 1)):
            self._baseline, self._advantage = assembly.part("baseline"), assembly.part("advantage")
        self._sync = assembly.built.get("target-sync")
        parts = nn.ModuleDict({"baseline": self._baseline, "target_sync": self._sync})  # type: ignore[dict-item]
        parts.load_state_dict(state, strict=False)
        self._schedule = torch.ones(())
        self._optimizer = None
        if any(parameter.requires_grad for parameter in self._baseline.parameters()):
            self._optimizer = Optimizer(
                {self._baseline: self._baseline.lr},
                make_rule=assembly.make_rule,
                max_grad_norm=plan.options["max_grad_norm"],
                schedule=self._schedule,
            )
        if self._sync is not None:
            self._sync.bind()
        parts.eval()

    def fit(self, batches: Sequence[Rollout], updates: int) -> None:
        """As in training, to the estimator's own targets, with a rate that falls to 0."""
        with blame(RunFailed, f"Fitting the baseline of {self._label} failed"):
            for index, batch in enumerate(islice(cycle(batches), updates)):
                value, _, target = assign_credit(batch, self._baseline, self._advantage)
                loss = self._baseline.fit(batch, value, target)
                if loss is not None and self._optimizer is not None:
                    self._schedule.fill_(1 - index / updates)
                    self._optimizer.minimize(loss)
                if self._sync is not None:
                    self._sync.forward()

    def weights(self, batch: Rollout) -> Tensor:
        with torch.no_grad(), blame(RunFailed, f"The estimator {self._label} failed"):
            weight = assign_credit(batch, self._baseline, self._advantage).advantage
            if weight.shape != batch.reward.shape or not weight.isfinite().all():
                raise RunFailed(
                    f"The estimator {self._label} must give a finite advantage for each step, "
                    f"shaped {list(batch.reward.shape)}."
                )
        return weight


class Reference:
    """The reward-to-go, less its mean at that step in other batches. It has no bias."""

    def __init__(self, gamma: float, others: Sequence[Rollout]) -> None:
        self._gamma = gamma
        steps = torch.cat([batch.step for batch in others]).flatten()
        returns = torch.cat([self._returns(batch) for batch in others]).flatten()
        self._means = steps.bincount(returns) / steps.bincount()

    def weights(self, batch: Rollout) -> Tensor:
        return self._returns(batch) - self._means[batch.step.clamp(max=len(self._means) - 1)]

    def _returns(self, batch: Rollout) -> Tensor:
        return discounted_sum(batch.reward, self._gamma * batch.continues)
