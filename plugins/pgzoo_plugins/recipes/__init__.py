"""The algorithms. Their options are defaults for environments that nobody has tuned for."""

from pgzoo import Recipe, hookimpl
from pgzoo_plugins.recipes import from_replay, on_policy


@hookimpl
def pgzoo_recipes() -> list[Recipe]:
    return [*on_policy.RECIPES, *from_replay.RECIPES]
