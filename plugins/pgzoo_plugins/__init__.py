"""pgzoo's own parts and recipes. They register through the same hooks as anyone's.

Each folder's `__init__` declares its parts without importing torch; each part has its own file.
"""

from pathlib import Path

from pgzoo import hookimpl
from pgzoo_plugins.advantages import pgzoo_advantages
from pgzoo_plugins.baselines import pgzoo_baselines
from pgzoo_plugins.critics import pgzoo_critics
from pgzoo_plugins.env_families import pgzoo_env_families
from pgzoo_plugins.explorers import pgzoo_explorers
from pgzoo_plugins.feeds import pgzoo_feeds
from pgzoo_plugins.loggers import pgzoo_loggers
from pgzoo_plugins.networks import pgzoo_networks
from pgzoo_plugins.optimizers import pgzoo_optimizers
from pgzoo_plugins.policies import pgzoo_policies
from pgzoo_plugins.recipes import pgzoo_recipes
from pgzoo_plugins.rewards import pgzoo_rewards
from pgzoo_plugins.runners import pgzoo_runners
from pgzoo_plugins.schedules import pgzoo_schedules
from pgzoo_plugins.target_syncs import pgzoo_target_syncs
from pgzoo_plugins.updaters import pgzoo_updaters
from pgzoo_plugins.vector_envs import pgzoo_vector_envs

__all__ = [
    "pgzoo_advantages",
    "pgzoo_baselines",
    "pgzoo_critics",
    "pgzoo_env_families",
    "pgzoo_explorers",
    "pgzoo_feeds",
    "pgzoo_loggers",
    "pgzoo_networks",
    "pgzoo_optimizers",
    "pgzoo_policies",
    "pgzoo_presets",
    "pgzoo_recipes",
    "pgzoo_rewards",
    "pgzoo_runners",
    "pgzoo_schedules",
    "pgzoo_target_syncs",
    "pgzoo_updaters",
    "pgzoo_vector_envs",
]


@hookimpl
def pgzoo_presets() -> list[Path]:
    return sorted((Path(__file__).parent / "presets").glob("*.toml"))
