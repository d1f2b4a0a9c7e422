"""Checks of a user's environment."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from pgzoo.authoring.checks.findings import Fault, Warn
from pgzoo.base.errors import Refused
from pgzoo.compiler.native.machine import machine_if
from pgzoo.compiler.program import NotCompilable
from pgzoo.discovery.registry import Registry
from pgzoo.envs.batch import EnvBatch
from pgzoo.envs.exclusivity import why_exclusive
from pgzoo.envs.forms import Form
from pgzoo.envs.inspection import inspected
from pgzoo.envs.loop import LoopBatch
from pgzoo.envs.source import EnvSource
from pgzoo.envs.tensor_batch import TensorBatch
from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.mix import Mix
from pgzoo.training.actor import RandomActor
from pgzoo.training.compilation import record_stepping
from pgzoo.training.env_batches import batch_of
from pgzoo.training.player import Player

_MOST_STEPS = 2000
_MOST_SECONDS = 3
_ODD_COUNT = 7


class EnvUnderTest:
    """It never has two instances at once, but to try just that."""

    def __init__(self, source: EnvSource, registry: Registry) -> None:
        self._given, self.registry = source, registry

    @cached_property
    def _inspected(self) -> tuple[EnvSource, Spaces]:
        return inspected(self._given)

    @property
    def source(self) -> EnvSource:
        return self._inspected[0]

    @property
    def spaces(self) -> Spaces:
        return self._inspected[1]

    def batch(self) -> closing[EnvBatch]:
        source = self.source
        copies = _ODD_COUNT if source.form in (Form.TENSOR, Form.VECTOR) else source.agents
        torch.manual_seed(0)
        return closing(batch_of(source, self.spaces, range(source.fixed_count or copies), None))

    def wander(self, envs: EnvBatch, rows: int) -> tuple[Player, list[Array]]:
        """Take random legal actions. Returns the player, and what each row's step gave."""
        actor, everyone = RandomActor(self.spaces, envs.count, None), range(envs.count)
        seen: list[Array] = []
        player, deadline = Player(envs, self.source.name, actor), time.monotonic() + _MOST_SECONDS
        player.speed_up()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            while len(seen) < rows and time.monotonic() < deadline:
                player.run(actor.act_uniformly, everyone, 1)
                seen.append(np.append(envs.next_observation, envs.reward))
        return player, seen

    def fitting_recipes(self) -> list[str]:
        space_tags, registry = self.spaces.tags, self.registry
        return [r.name for r in registry.recipes() if Mix(registry, r, {}, space_tags).works()]


def spaces_are_supported(subject: EnvUnderTest) -> str:
    spaces = subject.spaces
    mask = f", masked by {spaces.masks.name}" if spaces.masks else ""
    return f"{spaces.observations.size} features, {spaces.actions.space}{mask}"


def steps_are_well_formed(subject: EnvUnderTest) -> str:
    with subject.batch() as envs:
        began = time.perf_counter()
        player, _ = subject.wander(envs, _MOST_STEPS)
        speed = f"{player.steps / (time.perf_counter() - began):,.0f} random steps a second"
        if envs.notice:
            raise Warn(envs.notice)
        return "" if isinstance(envs, TensorBatch) else speed


def observations_lie_in_their_space(subject: EnvUnderTest) -> None:
    if subject.source.form != Form.SINGLE:
        return _rows_lie_in_their_boxes(subject)
    outside: list[str] = []

    class Watched(gym.ObservationWrapper[Any, Any, Any]):
        def reset(self, **arguments: Any) -> Any:
            observation, info = self.env.reset(**arguments)
            return self.observation(observation), info

        def observation(self, observation: Any) -> Any:
            if not self.observation_space.contains(observation):
                outside.append(f"{observation!r} is outside {self.observation_space}")
            return observation

    source = replace(subject.source, wrappers=(*subject.source.wrappers, Watched))
    with closing(LoopBatch(source, subject.spaces, [0], None)) as envs:
        subject.wander(envs, 100)
    if outside:
        raise Warn(f"{outside[0]}, in value or dtype.")
    return None


def _rows_lie_in_their_boxes(subject: EnvUnderTest) -> None:
    layout = subject.spaces.observations
    with subject.batch() as envs:
        seen = [row[: envs.next_observation.size] for row in subject.wander(envs, 100)[1]]
    rows = np.array(seen, layout.dtype).reshape(-1, layout.width)
    for leaf in layout.leaves:
        if isinstance(box := leaf.space, gym.spaces.Box) and leaf not in layout.images:
            values = layout.values(rows)[:, leaf.columns]
            if (outside := (values < box.low.ravel()) | (values > box.high.ravel())).any():
                raise Warn(f"{leaf.name} holds {values[outside][0]}, outside {box}.")


def episodes_end(subject: EnvUnderTest) -> str:
    with subject.batch() as envs:
        player, _ = subject.wander(envs, _MOST_STEPS)
    if not player.finished:
        raise Warn(
            f"No episode ended in {player.steps:,} random steps. --episode-cap will cut them."
        )
    returns, lengths = np.mean([episode[:2] for episode in player.finished], axis=0)
    return f"random play lasts {lengths:,.0f} steps and scores {returns:,.4g}"


def instances_are_independent(subject: EnvUnderTest) -> None:
    if subject.source.form == Form.TENSOR and _first_copy(subject, 0) != _first_copy(subject, 1):
        raise Fault("One copy's step depends on the others. Does a sum or a norm lack its dim?")
    if why := why_exclusive(subject.source, subject.spaces):
        raise Warn(f"It {why}, so runs will use --envs 1.")


def _first_copy(subject: EnvUnderTest, seed_of_others: int) -> list[Any]:
    with subject.batch() as envs:
        envs.reset_with([0, *range(1 + 100 * seed_of_others, 100 * seed_of_others + envs.count)])
        actor = RandomActor(subject.spaces, envs.count, None)
        actor.row.copy_(envs.tensors.observation)
        actor.act()
        envs.step(actor.results["sent"].numpy(), range(envs.count))
        return [envs.next_observation[0].tobytes(), envs.reward[0], envs.terminated[0]]


def runs_as_native_code(subject: EnvUnderTest) -> None:
    with subject.batch() as envs:
        assert isinstance(envs, TensorBatch)
        envs.reset(range(envs.count))
        try:
            problem = record_stepping(envs, machine_if(True)).problem
        except NotCompilable as reason:
            problem = str(reason)
    if problem:
        raise Warn(f"It will train, but slowly: {problem}.")


def seeding(subject: EnvUnderTest) -> None:
    rounds = []
    for _ in range(2):
        with subject.batch() as envs:
            rounds.append(subject.wander(envs, 200)[1])
    if not all(map(np.array_equal, *rounds, strict=False)):
        raise Fault(
            "The same seed and actions gave different steps. Call super().reset(seed=seed), and "
            "draw every random number from self.np_random."
        )


def replays_for_resume(subject: EnvUnderTest) -> None:
    with subject.batch() as envs:
        subject.wander(envs, 533)
        state = deepcopy(envs.state_dict())
    with subject.batch() as envs:
        envs.reset(range(envs.count))
        if envs.has_gaps:
            raise Warn(f"This is {subject.source.form}, so a resumed run will begin new episodes.")
        if envs.load_state_dict(state):
            raise Warn(
                "An episode does not replay from self.np_random and its actions, so a resumed "
                "run will be inexact. Give the environment a state_dict and a load_state_dict."
            )
        if envs.doubts:
            raise Warn(f"A resumed run may be inexact: {envs.doubts[0]}.")


def algorithms_that_fit(subject: EnvUnderTest) -> str:
    if not (names := subject.fitting_recipes()):
        raise Fault("No algorithm takes these spaces.")
    return ", ".join(names)


def checks_for(subject: EnvUnderTest) -> list[Callable[[EnvUnderTest], str | None]]:
    is_tensor_code = False
    with suppress(Refused):  # the first check reports it
        is_tensor_code = subject.source.form == Form.TENSOR
    return [
        spaces_are_supported,
        steps_are_well_formed,
        observations_lie_in_their_space,
        episodes_end,
        instances_are_independent,
        seeding,
        replays_for_resume,
        *[runs_as_native_code] * is_tensor_code,
        algorithms_that_fit,
    ]
