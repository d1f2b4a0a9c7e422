"""Checks of a user's environment."""

import time
from contextlib import closing
from typing import Any

import numpy as np

from pgzoo.checks.findings import Fault, Warn
from pgzoo.envs.batch import LoopBatch
from pgzoo.envs.source import EnvSource
from pgzoo.envs.spaces import Array
from pgzoo.planning.mix import Mix
from pgzoo.registry import Registry
from pgzoo.runs.player import Player

_MOST_STEPS = 2000
_MOST_SECONDS = 3


class EnvUnderTest:
    def __init__(self, source: EnvSource, registry: Registry) -> None:
        self.source, self.registry = source, registry

    def batch(self, count: int = 1) -> LoopBatch:
        return LoopBatch(self.source, self.source.read_spaces(), range(count), None)

    def wander(self, envs: LoopBatch, steps: int, seed: int = 0) -> tuple[Player, list[Array]]:
        """Take random actions. Returns the player, and each step's observation and reward."""
        player, seen = Player(envs, self.source.name, _no_policy), []
        space, deadline = envs.envs[0].action_space, time.monotonic() + _MOST_SECONDS
        space.seed(seed)
        while player.steps < steps and time.monotonic() < deadline:
            player.apply(np.stack([space.sample() for _ in envs.envs]), range(envs.count))
            seen.append(np.append(envs.next_observation, envs.reward))
        return player, seen

    def fitting_recipes(self) -> list[str]:
        space_tags, registry = self.source.read_spaces().tags, self.registry
        return [r.name for r in registry.recipes() if Mix(registry, r, {}, space_tags).works()]


def _no_policy(*_: Any) -> Any:
    raise NotImplementedError


def spaces_are_supported(subject: EnvUnderTest) -> str:
    spaces = subject.source.read_spaces()
    return f"{spaces.observations.size} features, {spaces.actions.space}"


def steps_are_well_formed(subject: EnvUnderTest) -> str:
    with closing(subject.batch(2)) as envs:
        began = time.perf_counter()
        player, _ = subject.wander(envs, _MOST_STEPS)
        return f"{player.steps / (time.perf_counter() - began):,.0f} random steps a second"


def observations_lie_in_their_space(subject: EnvUnderTest) -> None:
    with closing(subject.source.make()) as env:
        env.action_space.seed(0)
        observation, _ = env.reset(seed=0)
        for _ in range(100):
            if not env.observation_space.contains(observation):
                raise Warn(
                    f"{observation!r} is outside {env.observation_space}, in value or dtype."
                )
            observation, _, terminated, truncated, _ = env.step(env.action_space.sample())
            if terminated or truncated:
                observation, _ = env.reset()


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
