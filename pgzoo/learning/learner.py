"""All that learns in a run, and the one step that changes it."""

import hashlib
import math
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from pgzoo import tags
from pgzoo.base.errors import Misfit, Refused, blame
from pgzoo.base.names import keyword
from pgzoo.base.seeds import Stream, derive_seed, own_streams
from pgzoo.base.tensors import default_device, place
from pgzoo.learning.agent import Agent, greedy
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.encoder import ObservationEncoder
from pgzoo.learning.minibatches import REWARDS, Minibatches, minibatch_shape
from pgzoo.learning.optimizer import Optimizer
from pgzoo.learning.recurrence import unroll
from pgzoo.learning.reward_scaler import RewardScaler
from pgzoo.learning.robust_encoder import RobustEncoder
from pgzoo.parts.batches import Minibatch, Rollout, Transitions
from pgzoo.parts.kinds import MinibatchUpdater, Updater
from pgzoo.parts.modes import LearningModes, evaluating
from pgzoo.parts.targets import TargetSync
from pgzoo.planning.mix import LR_SCHEDULE
from pgzoo.planning.plan import Plan
from pgzoo.shared_options import N_STEP

_BLOCK = 2**22  # values


class Learner(nn.Module):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        options = plan.options
        self.schedule = torch.ones(())
        """Multiplies every learning rate."""
        self.policy_schedule = torch.ones(())
        """Takes its place for the policy of a warm start."""
        self.batch_weight = torch.ones(()) if plan.provides(tags.WHOLE_EPISODES) else None
        """Multiplies every gradient, so that a mean over a random number of steps has no bias."""
        self._has_value_function = plan.provides(tags.VALUE_FUNCTION) and "baseline" in plan.parts
        self._corrects_lag = plan.provides(tags.LAG_CORRECTION)
        self._optimizers: list[Optimizer] = []
        assembly: Assembly = Assembly(
            plan, make_optimizer=lambda *a, **k: self._make_optimizer(plan, assembly, *a, **k)
        )
        robust = options["robust_scaling"]
        with own_streams(derive_seed(options["seed"], Stream.WEIGHTS)):
            trunk = getattr(assembly.part("network"), "trunk", None)
            encoder = (RobustEncoder if robust else ObservationEncoder)(
                plan.spaces.observations, options["scale_observations"]
            )
            # The order gives each tensor its name in checkpoints: the first owner wins.
            self.agent = Agent(plan.spaces, trunk, assembly.part("policy"), encoder)
            updater = assembly.part("updater")
            self._rewards = [assembly.part(key) for key in plan.rewards]
            for key in sorted({"schedule", LR_SCHEDULE} & plan.parts.keys()):
                assembly.part(key)

        self.parts, self.critics = assembly.built, tuple(assembly.critics)
        if plan.spaces.private and not self.critics:
            raise Misfit(
                f"--hide-from-policy needs a critic, and this {plan.algo} run has none apart from "
                "its policy. Use --hide."
            )
        judging, acting = (
            {*nn.ModuleList(modules).parameters()} for modules in (self.critics, [self.agent])
        )
        for optimizer in self._optimizers if plan.is_warm else ():
            if not acting.isdisjoint(optimizer.trained):
                optimizer.slow_down(self.policy_schedule, but=judging)
        summed = plan.provides(tags.REPLAY) and options.get(N_STEP.name)
        self.reward_scaler = RewardScaler(robust and options["scale_rewards"], summed or 1)
        self.optimizers = nn.ModuleList(self._optimizers)
        self.target_sync: TargetSync | None = assembly.built.get("target-sync")
        for kind, part in assembly.built.items():
            if isinstance(part, nn.Module) and kind not in ("policy", "target-sync"):
                self.add_module("curve" if kind == "schedule" else keyword(kind), part)
        self.updater: Updater = updater
        self.in_minibatches = isinstance(updater, MinibatchUpdater)
        if self.target_sync is not None:
            self.target_sync.bind()
        self._modes = LearningModes(self)

    def move_to(self, device: str) -> Self:
        """It is built on the CPU, so that a seed gives the same first weights on any device."""
        place([self, *self.parts.values()], device)
        self.agent.device = device
        return self

    def begin(self, rollout: Rollout) -> Mapping[str, Tensor]:
        """A `MinibatchUpdater`'s results for a raw rollout, with its rewards under `REWARDS`."""
        assert isinstance(self.updater, MinibatchUpdater)
        with default_device(self.agent.device):
            with self._modes.on(rollout.reward.numel()):
                reward = self._rewards_of(rollout.to(self.agent.device))
            with torch.no_grad():
                results = self.updater.begin(self.prepare(rollout, reward))
        return {**results, REWARDS: reward}

    def split(self, batch: Transitions) -> Iterable[Transitions]:
        """Begin on a feed's batch as plain Python, and give the pieces that `forward` takes."""
        if not isinstance(self.updater, MinibatchUpdater):
            return (batch,)
        assert isinstance(batch, Rollout)
        shuffler = Minibatches(self.updater, self.agent.horizon, None)
        return shuffler.of(batch.to(self.agent.device), self.begin(batch))

    def pieces_of(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """How many pieces `split` makes of a batch of this shape, and the samples in each."""
        updater = self.updater
        if not isinstance(updater, MinibatchUpdater):
            return 1, math.prod(shape)
        length, count, per_epoch = minibatch_shape(shape, updater.batch_size, self.agent.horizon)
        return updater.epochs * per_epoch, length * count

    def forward(self, batch: Transitions) -> Mapping[str, Tensor]:
        """One update from raw experience. Returns the updater's results."""
        batch = batch.to(self.agent.device)
        with default_device(self.agent.device):
            with self._modes.on(batch.reward.numel()):
                reward = None if isinstance(batch, Minibatch) else self._rewards_of(batch)
                results: Mapping[str, Tensor] = self.updater.forward(self.prepare(batch, reward))
            if self.target_sync is not None:
                self.target_sync.forward()
        return results

    def prepare[Batch: Transitions](self, raw: Batch, reward: Tensor | None = None) -> Batch:
        """Raw experience as parts see it: in the agent's units, and through its trunk."""
        agent = self.agent
        raw = raw.to(agent.device)
        observation, memory = self.observe(raw)
        if reward is None:  # a minibatch has the rewards that `begin` saw
            reward = (
                raw.reward if isinstance(raw, Minibatch) else self.reward_scaler.forward(raw.reward)
            )
        batch = replace(raw, observation=observation, reward=reward)
        if not isinstance(raw, Minibatch):
            with evaluating(agent.trunk):
                batch.next_observation = self._observe_next(raw, memory)
        if isinstance(batch, Rollout):
            self._add_behaviour(batch)
            batch.observe_again = lambda: self.observe(raw)[0]
        return batch

    def shown(self, rows: Tensor) -> Tensor:
        """Encoded, and less what is hidden from the policy."""
        return self.agent.shown(self.agent.encoder.forward(rows))

    def values(self, rows: Tensor, memory: Tensor) -> Tensor:
        """Of raw rows `[N, width]`, in the environment's units."""
        step = torch.ones(len(rows), dtype=torch.int64)
        output, action, _ = self.agent.forward(rows, step, greedy, memory)
        going = step == 0
        raw = Rollout(
            *(t[None] for t in (rows, action, going * 0.0, rows, going, going, step, output))
        )
        batch = self.prepare(raw)
        if self._has_value_function:
            found = self.parts["baseline"](batch)[0]
        elif (found := self.updater.value(batch.observation[0])) is None:
            raise Refused("This agent was trained with no critic, so it has no values.")
        values: Tensor = found / self.reward_scaler.factor
        return values

    def _add_behaviour(self, batch: Rollout) -> None:
        if self.agent.memory_size:
            batch.policy_output = batch.policy_output[..., : -self.agent.memory_size]
        batch.behaviour = self.agent.policy.distribution(batch.policy_output)
        batch.corrects_lag = self._corrects_lag

    def _rewards_of(self, raw: Transitions) -> Tensor:
        """Scaled, and then changed by each reward part in turn."""
        reward = self.reward_scaler.forward(raw.reward)
        if not self._rewards:
            return reward
        encode = self.shown
        batch = replace(
            raw, observation=encode(raw.observation), next_observation=encode(raw.next_observation)
        )
        if isinstance(batch, Rollout):
            self._add_behaviour(batch)
        with torch.enable_grad():
            for part in self._rewards:
                reward = part(replace(batch, reward=reward)).detach()
        return reward

    def observe(self, raw: Transitions) -> tuple[Tensor, Tensor | None]:
        """The features that parts see, and the memory after each step."""
        agent = self.agent
        embedded = self._embed(raw.observation)
        if not agent.memory_size:
            return self._with_private(embedded, raw.observation), None
        assert isinstance(raw, Rollout) and agent.trunk is not None
        recorded = raw.policy_output[..., -agent.memory_size :]
        features, memory = unroll(agent.trunk, embedded, recorded, raw)
        return self._with_private(features, raw.observation), memory

    @torch.no_grad()
    def _observe_next(self, raw: Transitions, memory: Tensor | None) -> Tensor:
        agent = self.agent
        embedded = self._embed(raw.next_observation)
        if memory is None or agent.trunk is None:
            return self._with_private(embedded, raw.next_observation)
        features, _ = agent.trunk.recall(embedded.flatten(0, 1), memory.flatten(0, 1))
        return self._with_private(features.view(*raw.reward.shape, -1), raw.next_observation)

    def _with_private(self, features: Tensor, rows: Tensor) -> Tensor:
        if (privacy := self.agent.privacy) is None:
            return features
        private = self.agent.encoder.forward(rows).index_select(-1, privacy.private)
        return torch.cat((features, private), -1)

    def _embed(self, rows: Tensor) -> Tensor:
        """Where no gradient is kept, a trunk takes a long rollout's pixels a block at a time."""
        agent = self.agent
        shrinks = agent.trunk is not None and agent.spaces.observations.pixels
        if shrinks and rows.is_cpu and rows.numel() > _BLOCK and not torch.is_grad_enabled():
            blocks = rows.split(max(1, _BLOCK // rows[0].numel()))  # type: ignore[no-untyped-call]
            return torch.cat([agent.embed(agent.encoder.forward(block)) for block in blocks])
        return agent.embed(agent.encoder.forward(rows))

    def weights_sha256(self) -> str:
        digest = hashlib.sha256()
        for tensor in (*self.parameters(), *self.agent.encoder.state_dict().values()):
            digest.update(tensor.numpy(force=True).tobytes())
        return digest.hexdigest()

    def named_state(self) -> dict[str, Any]:
        """`state_dict`, with a tensor that several parts hold listed once."""
        state: dict[str, Any] = {}
        seen = set()
        for name, value in self.state_dict(keep_vars=True).items():
            if not isinstance(value, Tensor) or id(value) not in seen:
                seen.add(id(value))
                state[name] = value
        return state

    def load_named_state(self, state: Mapping[str, Any]) -> None:
        differing = sorted(state.keys() ^ self.named_state().keys())
        problem = "The checkpoint does not fit the parts that the run's config names"
        if differing:
            raise Refused(f"{problem}: only one of them has '{differing[0]}'.")
        with blame(Refused, problem):
            self.load_state_dict(state, strict=False)

    def shared_tensors(self) -> list[Tensor]:
        """What worker processes hold in common: all but the weights that each computes with.

        Those are a private copy of an optimizer's buffer, so a gradient never mixes two versions.
        """
        return [*self.buffers(), *(p for p in self.parameters() if not p.requires_grad)]

    def weights_without_optimizer(self) -> list[str]:
        trained = {parameter for optimizer in self._optimizers for parameter in optimizer.trained}
        return [name for name, p in self.named_parameters() if p.requires_grad and p not in trained]

    def copy_of_shared(self) -> list[Tensor]:
        """Stands in for a parent's `shared_tensors`. Views of one storage stay so."""
        return deepcopy([tensor.detach() for tensor in self.shared_tensors()])

    def adopt(self, shared: list[Tensor]) -> None:
        """Point this learner at another's `shared_tensors`."""
        with torch.no_grad():
            for own, theirs in zip(self.shared_tensors(), shared, strict=True):
                own.set_(theirs)  # type: ignore[call-overload]
        for optimizer in self._optimizers:
            optimizer.shared = True
        self.pull()

    @property
    def grad_norms(self) -> list[Tensor]:
        """Each optimizer's latest, which it overwrites in place."""
        return [optimizer.grad_norm for optimizer in self._optimizers]

    def pull(self) -> None:
        for optimizer in self._optimizers:
            optimizer.pull()

    def _make_optimizer(
        self,
        plan: Plan,
        assembly: Assembly,
        rates: Mapping[nn.Module, float],
        weight_decay: float = 0.0,
    ) -> Optimizer:
        trunk, policy = self.agent.trunk, self.agent.policy
        if trunk is not None and policy in rates:
            rates = {trunk: rates[policy], **rates}
        optimizer = Optimizer(
            rates,
            make_rule=assembly.make_rule,
            max_grad_norm=plan.options["max_grad_norm"],
            schedule=self.schedule,
            weight_decay=weight_decay,
            pools=plan.provides(tags.LOCKSTEP),
            batch_weight=self.batch_weight,
            earlier=self._optimizers,
        )
        self._optimizers.append(optimizer)
        return optimizer
