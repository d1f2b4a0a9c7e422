"""Checks of a user's environment."""

import time
from contextlib import closing
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from pgzoo.authoring.checks.findings import Fault, Warn
from pgzoo.discovery.registry import Registry
from pgzoo.envs.exclusivity import why_exclusive
from pgzoo.envs.loop import LoopBatch
from pgzoo.envs.source import EnvSource
from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.mix import Mix
from pgzoo.training.actor import RandomActor
from pgzoo.training.player import Player

_MOST_STEPS = 2000
_MOST_SECONDS = 3


class EnvUnderTest:
    """It never has two instances at once, but to try just that."""

    def __init__(self, source: EnvSource, registry: Registry) -> None:
        self.source, self.registry = source, registry

    @cached_property
    def spaces(self) -> Spaces:
        return self.source.read_spaces()

    def batch(self) -> "closing[LoopBatch]":
        return closing(LoopBatch(self.source, self.spaces, [0], None))

    def wander(self, envs: LoopBatch, steps: int) -> tuple[Player, list[Array]]:
        """Take random legal actions. Returns the player, and each step's observation and reward."""
        actor, seen = RandomActor(self.spaces, 1, None), []
        player, deadline = Player(envs, self.source.name, actor), time.monotonic() + _MOST_SECONDS
        player.speed_up()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            while player.steps < steps and time.monotonic() < deadline:
                player.step(actor.act_uniformly, [0])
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
        return f"{player.steps / (time.perf_counter() - began):,.0f} random steps a second"


def observations_lie_in_their_space(subject: EnvUnderTest) -> None:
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


def episodes_end(subject: EnvUnderTest) -> str:
    with subject.batch() as envs:
        player, _ = subject.wander(envs, _MOST_STEPS)
    if not player.finished:
        raise Warn(
            f"No episode ended in {player.steps:,} random steps. --episode-cap will cut them."
        )
    returns, lengths = np.mean(player.finished, axis=0)
    return f"random play lasts {lengths:,.0f} steps and scores {returns:,.4g}"


def instances_are_independent(subject: EnvUnderTest) -> None:
    if why := why_exclusive(subject.source, subject.spaces):
        raise Warn(f"It {why}, so runs will use --envs 1.")


def seeding(subject: EnvUnderTest) -> None:
    rounds = []
    for _ in range(2):
        with subject.batch() as envs:
            rounds.append(subject.wander(envs, 200)[1])
    if not all(map(np.array_equal, *rounds)):
        raise Fault(
            "The same seed and actions gave different steps. Call super().reset(seed=seed), and "
            "draw every random number from self.np_random."
        )


def replays_for_resume(subject: EnvUnderTest) -> None:
    with subject.batch() as envs:
        subject.wander(envs, 533)
        state = deepcopy(envs.state_dict())
    with subject.batch() as envs:
        envs.reset([0])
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


CHECKS = (
    spaces_are_supported,
    steps_are_well_formed,
    observations_lie_in_their_space,
    episodes_end,
    instances_are_independent,
    seeding,
    replays_for_resume,
    algorithms_that_fit,
)
