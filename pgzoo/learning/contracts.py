"""Tries each part by itself, so that a wrong signature or shape is blamed on the right one."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.base.errors import Refused, describe
from pgzoo.learning.agent import Agent
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.optimizer import Optimizer
from pgzoo.learning.synthetic_batches import random_rows, trial_batch
from pgzoo.parts.batches import Rollout
from pgzoo.planning.mix import LR_SCHEDULE
from pgzoo.planning.plan import Plan

_CALLS = {
    "network": "network(outputs, extra_inputs=0, gain=1.0) → a module",
    "policy": "policy(observation) → output, then policy.distribution(output)",
    "explorer": "explorer(distribution, step) → action",
    "baseline": "baseline(rollout) → value",
    "critic": "critic(network, action_size, count) → a pgzoo.Critics",
    "advantage": "estimator(rollout, value, next_value) → (advantage, target)",
    "updater": "updater(batch) → a dict of scalar tensors",
    "optimizer": "optimizer(gradient, weights) → step",
    "schedule": "schedule(progress, start, end) → a number",
    "reward": "reward(batch) → rewards",
    "target-sync": "target_sync.blend(target, online)",
}


class _Broken(Exception):
    pass


def verify_parts(plan: Plan, learner: Learner, shape: tuple[int, ...]) -> None:
    """Raises `Refused`. The learner is updated once, so it must be a spare."""
    _verify_acting(plan, learner)
    raw = trial_batch(learner.agent, shape)
    batch = learner.prepare(raw)
    if isinstance(batch, Rollout) and "baseline" in learner.parts:
        with _trying(plan, "baseline"), torch.no_grad():
            value = _expect(learner.parts["baseline"](batch), "a value", shape)
            for each in learner.parts["baseline"].bootstrap(batch, value):
                _expect(each, "a bootstrap value", shape)
    if isinstance(batch, Rollout) and "advantage" in learner.parts:
        with _trying(plan, "advantage"), torch.no_grad():
            results = learner.parts["advantage"](batch, torch.randn(shape), torch.randn(shape))
            if not isinstance(results, tuple) or len(results) != 2:
                raise _Broken(f"returned a {type(results).__name__}, not a pair of tensors")
            _expect(results[0], "an advantage", shape)
            _expect(results[1], "a target", shape)
    for key in plan.rewards:
        with _trying(plan, key):
            encoded = map(learner.shown, (raw.observation, raw.next_observation))
            seen = replace(batch, observation=next(encoded), next_observation=next(encoded))
            _expect(learner.parts[key](seen), "a reward", shape)
    for key in {"schedule", LR_SCHEDULE} & plan.parts.keys():
        with _trying(plan, key):
            if not math.isfinite(value := learner.parts[key](0.5, 1.0, 0.0)):
                raise _Broken(f"gave {value}")
    for optimizer in cast(Iterable[Optimizer], learner.optimizers):
        with _trying(plan, "optimizer"), torch.no_grad():
            _expect(
                optimizer.rule(*torch.randn(2, len(optimizer.rates))),
                "a step",
                optimizer.rates.shape,
            )
    if learner.target_sync is not None:
        with _trying(plan, "target-sync"):
            learner.target_sync()
    with _trying(plan, "updater"):
        piece = next(iter(learner.split(raw)))
        results = learner.forward(piece)
        if not isinstance(results, Mapping):
            raise _Broken(f"returned a {type(results).__name__}")
        for name, result in results.items():
            if (result := torch.as_tensor(result)).shape != piece.reward.shape:
                _expect(result.float(), f"'{name}'", ())


@torch.no_grad()
def _verify_acting(plan: Plan, learner: Learner) -> None:
    agent, envs, actions = learner.agent, plan.options["envs"], plan.spaces.actions
    features = agent.encoder(random_rows(agent, (envs,)))
    action = (envs, actions.size), torch.long if actions.discrete else torch.float32
    with _trying(plan, "network"):
        features = _through_trunk(learner.agent, features)
        _expect(Assembly(plan).part("network")(3).eval()(features), "an output", (envs, 3))
    with _trying(plan, "policy"):
        output = agent.policy(agent.padded(features))
        _expect(output, "an output", (envs, output.shape[-1]))
        distribution = agent.policy.distribution(output)
        _expect(distribution.mode(), "a mode", *action)
        if plan.provides(tags.STOCHASTIC_POLICY):
            sample = _expect(distribution.sample(), "a sample", *action)
            _expect(distribution.log_prob(sample), "a log-probability", (envs,))
            _expect(distribution.entropy(), "an entropy", (envs,))
    with _trying(plan, "explorer"):
        explorer = Assembly(plan, learner.parts).part("explorer")
        _expect(explorer(distribution, torch.zeros(envs, dtype=torch.long)), "an action", *action)


def _through_trunk(agent: Agent, encoded: Tensor) -> Tensor:
    features, memory = agent.embed(encoded), agent.blank_memory(len(encoded))
    if agent.trunk is not None and agent.memory_size:
        features, after = agent.trunk.recall(features, memory)
        _expect(after, "a memory", memory.shape)
    mask = slice(-agent.spaces.observations.mask_size, None)
    if mask.start and not torch.equal(features[:, mask], encoded[:, mask]):
        raise _Broken("has a trunk that does not keep the action mask as its last features")
    return features


def _expect(
    value: object, what: str, shape: Sequence[int], dtype: torch.dtype = torch.float32
) -> Tensor:
    if not isinstance(value, Tensor):
        raise _Broken(f"gave a {type(value).__name__} as {what}, not a tensor")
    if value.shape != tuple(shape):
        raise _Broken(f"gave {what} of shape {list(value.shape)}, where {list(shape)} was expected")
    if value.dtype != dtype:
        raise _Broken(f"gave {what} of dtype {value.dtype}, where {dtype} was expected")
    return value


@contextmanager
def _trying(plan: Plan, kind: str) -> Iterator[None]:
    part = plan.parts[kind]
    try:
        yield
    except (Exception, SystemExit) as error:
        fault = error if isinstance(error, _Broken) else f"failed with {describe(error)}"
        part = plan.culprit(error) or part
        usage = f" It is called as {_CALLS[part.kind]}." if part.kind in _CALLS else ""
        raise Refused(f"The {part.full_name} {fault}.{usage}") from error
