"""Checks of a user's environment."""

import time
from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
import torch

from pgzoo.authoring.checks.findings import Fault, Warn
from pgzoo.discovery.registry import Registry
from pgzoo.envs.loop import LoopBatch
from pgzoo.envs.source import EnvSource
from pgzoo.learning.scaling import ActionDecoder
from pgzoo.learning.uniform import uniform_actions
from pgzoo.parts.leaves import Array
from pgzoo.planning.mix import Mix
from pgzoo.training.player import Player

_MOST_STEPS = 2000
_MOST_SECONDS = 3


class EnvUnderTest:
    def __init__(self, source: EnvSource, registry: Registry) -> None:
        self.source, self.registry = source, registry

    def batch(self, count: int = 1) -> LoopBatch:
        return LoopBatch(self.source, self.source.read_spaces(), range(count), None)

    def wander(self, envs: LoopBatch, steps: int) -> tuple[Player, list[Array]]:
        """Take random legal actions. Returns the player, and each step's observation and reward."""
        player, seen = Player(envs, self.source.name, _no_policy), []
        decoder, deadline = ActionDecoder(envs.spaces.actions), time.monotonic() + _MOST_SECONDS
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            while player.steps < steps and time.monotonic() < deadline:
                actions = decoder(uniform_actions(envs.spaces, envs.observation))
                player.apply(actions.numpy(), range(envs.count))
                seen.append(np.append(envs.next_observation, envs.reward))
        return player, seen

    def fitting_recipes(self) -> list[str]:
        space_tags, registry = self.source.read_spaces().tags, self.registry
        return [r.name for r in registry.recipes() if Mix(registry, r, {}, space_tags).works()]


def _no_policy(*_: Any) -> Any:
    raise NotImplementedError


def spaces_are_supported(subject: EnvUnderTest) -> str:
    spaces = subject.source.read_spaces()
    mask = f", masked by {spaces.masks.name}" if spaces.masks else ""
    return f"{spaces.observations.size} features, {spaces.actions.space}{mask}"


def steps_are_well_formed(subject: EnvUnderTest) -> str:
    with closing(subject.batch(2)) as envs:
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
    with closing(LoopBatch(source, subject.source.read_spaces(), [0], None)) as envs:
        subject.wander(envs, 100)
    if outside:
        raise Warn(f"{outside[0]}, in value or dtype.")


def episodes_end(subject: EnvUnderTest) -> str:
    with closing(subject.batch()) as envs:
        player, _ = subject.wander(envs, _MOST_STEPS)
    if not player.finished:
        raise Warn(
            f"No episode ended in {player.steps:,} random steps. --episode-cap will cut them."
        )
    returns, lengths = np.mean(player.finished, axis=0)
    return f"random play lasts {lengths:,.0f} steps and scores {returns:,.4g}"


def seeding(subject: EnvUnderTest) -> None:
    with closing(subject.batch()) as one, closing(subject.batch()) as other:
        first, second = subject.wander(one, 200)[1], subject.wander(other, 200)[1]
    if not all(map(np.array_equal, first, second)):
        raise Fault(
            "The same seed and actions gave different steps. Call super().reset(seed=seed), and "
            "draw every random number from self.np_random."
        )


def replays_for_resume(subject: EnvUnderTest) -> None:
    with closing(subject.batch()) as one, closing(subject.batch()) as other:
        subject.wander(one, 533)
        other.reset([0])
        if other.load_state_dict(one.state_dict()):
            raise Warn(
                "An episode does not replay from self.np_random and its actions, so a resumed "
                "run will be inexact. Something carries over from one episode to the next."
            )


def algorithms_that_fit(subject: EnvUnderTest) -> str:
    if not (names := subject.fitting_recipes()):
        raise Fault("No algorithm takes these spaces.")
    return ", ".join(names)


CHECKS = (
    spaces_are_supported,
    steps_are_well_formed,
    observations_lie_in_their_space,
    episodes_end,
    seeding,
    replays_for_resume,
    algorithms_that_fit,
)
