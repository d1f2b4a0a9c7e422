"""All that learns in a run, and the one step that changes it."""

import hashlib
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from pgzoo.errors import Refused, blame
from pgzoo.learning.agent import Agent
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.optimizer import Optimizer
from pgzoo.learning.rollout import Rollout, Transitions
from pgzoo.learning.scaling import RewardScaler
from pgzoo.learning.targets import TargetSync
from pgzoo.names import keyword
from pgzoo.parts import Updater
from pgzoo.planning.plan import Plan
from pgzoo.seeds import Stream, derive_seed, own_streams


class Learner(nn.Module):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._options = options = plan.options
        self.schedule = torch.ones(())
        """Multiplies every learning rate."""
        self._optimizers: list[Optimizer] = []
        assembly = Assembly(plan, make_optimizer=self._make_optimizer)
        with own_streams(derive_seed(options["seed"], Stream.WEIGHTS)):
            policy, updater = assembly.part("policy"), assembly.part("updater")

        self.parts = assembly.built

        # The order gives each tensor its name in checkpoints: the first owner wins.
        self.agent = Agent(plan.spaces, policy, options["scale_observations"])
        self.reward_scaler = RewardScaler()
        self.optimizers = nn.ModuleList(self._optimizers)
        self.target_sync: TargetSync | None = assembly.built.get("target-sync")
        for kind, part in assembly.built.items():
            if isinstance(part, nn.Module) and kind not in ("policy", "target-sync"):
                self.add_module(keyword(kind), part)
        self.updater: Updater = updater
        if self.target_sync is not None:
            self.target_sync.bind()

    def forward(self, batch: Transitions) -> Mapping[str, Tensor]:
        """One update from raw experience. Returns the updater's scalars."""
        scalars: Mapping[str, Tensor] = self.updater.forward(self.prepare(batch))
        if self.target_sync is not None:
            self.target_sync.forward()
        return scalars

    def prepare(self, batch: Transitions) -> Transitions:
        """Raw experience in the agent's units."""
        agent = self.agent
        encode = agent.encoder.forward
        batch = replace(
            batch,
            observation=encode(batch.observation),
            next_observation=encode(batch.next_observation),
            reward=self.reward_scaler.forward(batch.reward),
        )
        if isinstance(batch, Rollout):
            batch.behaviour = agent.policy.distribution(batch.policy_output)
        return batch

    def weights_sha256(self) -> str:
        digest = hashlib.sha256()
        for tensor in (*self.parameters(), *self.agent.encoder.state_dict().values()):
            digest.update(tensor.detach().numpy().tobytes())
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
        self, rates: Mapping[nn.Module, float], weight_decay: float = 0.0
    ) -> Optimizer:
        optimizer = Optimizer(
            rates,
            rule=self._options["optimizer"],
            max_grad_norm=self._options["max_grad_norm"],
            schedule=self.schedule,
            weight_decay=weight_decay,
        )
        self._optimizers.append(optimizer)
        return optimizer
