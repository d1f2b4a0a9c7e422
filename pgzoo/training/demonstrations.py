"""Demonstrations as one column of raw steps: played by a teacher, or read from a Minari dataset."""

from collections.abc import Callable
from contextlib import closing
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.errors import Refused, RunFailed, blame
from pgzoo.base.extras import require_extra
from pgzoo.base.seeds import DerivedSeeds, Stream
from pgzoo.envs.tensor_rows import pack_batch, values_in
from pgzoo.learning.agent import Agent, greedy
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import blank_rollout
from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.batches import Rollout
from pgzoo.parts.leaves import Array
from pgzoo.parts.observations import MASK_KEY
from pgzoo.planning.plan import Plan
from pgzoo.training.actor import Actor
from pgzoo.training.collector import RolloutCollector
from pgzoo.training.env_batches import batch_of

# Now and then a teacher's action is not taken. So the clone learns to recover, and a critic sees
# what other actions do.
_SLIPS = 0.2  # of the steps
_SLIP = 0.5  # how far a continuous element may go, in half-ranges


def played(plan: Plan, teacher: Callable[[Any], Any] | Agent) -> tuple[Rollout, Tensor]:
    """The steps, and the action that the teacher chose at each.

    They are played in as few environments as can be, so that a teacher may remember what it saw.
    """
    chosen: dict[int, Tensor] = {}
    spare, spaces, count = Learner(plan), plan.spaces, plan.env.fixed_count or plan.env.agents
    actor, rows = Actor(spare.agent, greedy, count, None), -(-plan.options["demo_steps"] // count)
    teachers = [copy(teacher) if isinstance(teacher, Agent) else teacher for _ in range(count)]

    is_bounded = torch.tensor([False] * len(spaces.actions.counts) + spaces.actions.bounded)

    def ask(one: Any, row: Array, step: int) -> Any:
        observation, mask = spaces.observations.unpack(row), None
        if spaces.masks and spaces.masks.source != "observation":
            observation, mask = observation["observation"], observation[MASK_KEY]
        if not isinstance(one, Agent):
            return one(observation)
        if not step:
            one.reset()
        return one.act(observation, action_mask=mask)

    def act() -> None:
        with blame(Refused, "The teacher in --demos failed"):
            answers = [*map(ask, teachers, actor.row.numpy(), actor.step.tolist(), strict=True)]
        flat = torch.from_numpy(np.concatenate([_flat(spaces.actions, a, 1) for a in answers]))
        action = spare.agent.decoder.undone(flat)
        chosen.update(zip(map(_key, actor.row), action, strict=True))
        if torch.rand(()) < _SLIPS:
            actor.choose_uniformly()
            other, discrete = actor.results["action"], len(spaces.actions.counts)
            action = torch.cat((other[:, :discrete], (action + _SLIP * other)[:, discrete:]), 1).to(
                action
            )
            action = torch.where(is_bounded, action.clamp(-1, 1), action)
            flat = spare.agent.decoder.forward(action)
        actor.results["action"].copy_(action)
        actor.results["sent"].copy_(flat.view_as(actor.results["sent"]))

    actor.act = act
    seeds = DerivedSeeds(count, plan.options["seed"], Stream.DEMONSTRATIONS)
    with closing(batch_of(plan.env, spaces, seeds, None)) as envs:
        try:
            rollout = RolloutCollector(plan, spare, envs, actor, rows * count, rows).segment(rows)
        except RunFailed as error:
            raise Refused(f"While --demos played: {error}") from error
    rollout.truncated[-1] = True
    steps = rollout.like([t.transpose(0, 1).flatten(0, 1)[:, None] for t in rollout.tensors()])
    return steps, torch.stack([chosen[_key(row)] for row in steps.observation[:, 0]])[:, None]


def _key(row: Tensor) -> int:
    return hash(row.numpy().tobytes())


def recorded(plan: Plan, learner: Learner, source: Path | str) -> Rollout:
    """Nothing is downloaded."""
    problem = f"--demos {source} is no function, run or local Minari dataset"
    require_extra("minari", f"--demos {source} is no function or run, and a dataset", "minari")
    import minari

    with blame(Refused, problem):
        if isinstance(source, Path):
            dataset = minari.MinariDataset(
                source / "data" if (source / "data").is_dir() else source
            )
        else:
            dataset = minari.load_dataset(source, download=False)
    pieces, left = [], plan.options["demo_steps"]
    with blame(Refused, f"The dataset '{source}' does not fit '{plan.env.name}'"):
        for episode in dataset.iterate_episodes():
            pieces.append([each[:left] for each in _steps_of(plan, learner, episode).tensors()])
            if (left := left - len(episode.rewards)) <= 0:
                break
        return Rollout(*(torch.cat(field)[:, None] for field in zip(*pieces, strict=True)))


def _steps_of(plan: Plan, learner: Learner, episode: Any) -> Rollout:
    spaces, count, seen = plan.spaces, len(episode.rewards), episode.observations
    steps = blank_rollout(learner.agent, (count + 1,))
    if spaces.masks and spaces.masks.source != "observation":
        legal = (episode.infos or {}).get(MASK_KEY, np.ones((count + 1, spaces.masks.size)))
        seen = {"observation": seen, MASK_KEY: legal}
    pack_batch(spaces, seen, rows := steps.observation, torch.arange(count + 1) == count)
    steps = steps.like([each[:count] for each in steps.tensors()])
    steps.next_observation[:], steps.step[:] = rows[1:], torch.arange(count)
    flat = torch.from_numpy(_flat(spaces.actions, episode.actions, count))
    steps.action[:] = learner.agent.decoder.undone(flat)
    reward = torch.tensor(episode.rewards)
    steps.reward[:] = reward.sign() if plan.options["clip_rewards"] else reward
    steps.terminated[:], steps.truncated[-1] = torch.tensor(episode.terminations), True
    if not (values_in(rows, spaces.observations).isfinite().all() and reward.isfinite().all()):
        raise ValueError(f"episode {episode.id} holds a NaN, or a value outside its space")
    return steps


def _flat(layout: ActionLayout, actions: Any, count: int) -> Array:
    """`[count, size]`, if all lie in the action space. Rounding may take one just past a bound."""
    flat = np.zeros((count, layout.size))
    try:
        for leaf in layout.leaves:
            flat[:, leaf.columns] = np.reshape(leaf.pick(actions), (count, leaf.size))
    except LookupError, TypeError, ValueError:
        shown = f"{actions!r:.200}"
        raise Refused(f"--demos gave {shown}, which is no action of {layout.space}.") from None
    inside = flat.clip(layout.low, layout.high)
    inside[:, : len(layout.counts)] = inside[:, : len(layout.counts)].round()
    for row in np.flatnonzero(~np.isclose(flat, inside, 1e-6, 1e-9).all(1))[:1]:
        raise Refused(f"--demos gave the action {flat[row].tolist()}, outside {layout.space}.")
    return inside
