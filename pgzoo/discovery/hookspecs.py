"""Every hook that a plugin can implement. Each is called once, when the plugin is loaded."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import pluggy

from pgzoo.base.specs import PartSpec, Recipe

hookspec = pluggy.HookspecMarker("pgzoo")
hookimpl = pluggy.HookimplMarker("pgzoo")


class Hooks(Protocol):
    @hookspec
    def pgzoo_policies(self) -> Iterable[PartSpec]:
        """Policies: observation → action distribution."""

    @hookspec
    def pgzoo_advantages(self) -> Iterable[PartSpec]:
        """Advantage estimators: rollout and values → advantage and value target."""

    @hookspec
    def pgzoo_updaters(self) -> Iterable[PartSpec]:
        """Updaters: batch → losses."""

    @hookspec
    def pgzoo_target_syncs(self) -> Iterable[PartSpec]:
        """Target syncs: how a target network follows its online twin."""

    @hookspec
    def pgzoo_baselines(self) -> Iterable[PartSpec]:
        """Baselines: what is subtracted from the return."""

    @hookspec
    def pgzoo_critics(self) -> Iterable[PartSpec]:
        """Critics: how Q(s, a) is represented and fitted, for updaters that learn from replay."""

    @hookspec
    def pgzoo_explorers(self) -> Iterable[PartSpec]:
        """Explorers: action distribution → action taken."""

    @hookspec
    def pgzoo_feeds(self) -> Iterable[PartSpec]:
        """Feeds: which experience an update sees."""

    @hookspec
    def pgzoo_runners(self) -> Iterable[PartSpec]:
        """Runners: where the training loop runs."""

    @hookspec
    def pgzoo_networks(self) -> Iterable[PartSpec]:
        """Networks: the function approximator inside policies and critics."""

    @hookspec
    def pgzoo_optimizers(self) -> Iterable[PartSpec]:
        """Optimizers: gradient → step."""

    @hookspec
    def pgzoo_schedules(self) -> Iterable[PartSpec]:
        """Schedules: progress → a value between a start and an end."""

    @hookspec
    def pgzoo_rewards(self) -> Iterable[PartSpec]:
        """Rewards: batch → the rewards to learn from."""

    @hookspec
    def pgzoo_loggers(self) -> Iterable[PartSpec]:
        """Loggers: listeners that send a run's events somewhere."""

    @hookspec
    def pgzoo_vector_envs(self) -> Iterable[PartSpec]:
        """Vector forms of environments, each named by the id that it stands in for."""

    @hookspec
    def pgzoo_env_families(self) -> Iterable[PartSpec]:
        """Families of environments that are made in one way, each with patterns of their `ids`."""

    @hookspec
    def pgzoo_recipes(self) -> Iterable[Recipe]:
        """Algorithms: named choices of parts."""

    @hookspec
    def pgzoo_presets(self) -> Iterable[Path]:
        """TOML files of tuned settings."""
