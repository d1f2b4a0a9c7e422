"""What a run gets when nothing is said: its algorithm, and that recipe's options for the task."""

import math
from collections.abc import Collection

from pgzoo.base.errors import Refused, blame
from pgzoo.base.names import keyword
from pgzoo.base.specs import KINDS, Recipe, TaskFacts
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.config import Settings, normalise
from pgzoo.planning.mix import Mix
from pgzoo.planning.request import Request


def best_recipe(request: Request, space_tags: Collection[str]) -> tuple[str, str]:
    """Its name and why. It must have a use for the parts and the options that were given."""
    registry = request.registry
    named = request.file.parts(registry) | request.direct.parts(registry)
    given = request.given_options()
    claims = [
        (recipe, why)
        for recipe in reversed(registry.recipes())
        for tag, why in recipe.best_for.items()
        if tag in space_tags
    ]
    others = [(recipe, "it fits the settings that were given") for recipe in registry.recipes()]
    for recipe, why in (*claims, *others):
        mix = Mix(registry, recipe, named, space_tags)
        if mix.works() and given <= mix.options().keys():
            return recipe.name, why
    names = ", ".join(recipe.name for recipe in registry.recipes())
    raise Refused(f"No algorithm fits all these settings. Choose one with --algo: {names}.")


def recipe_defaults(
    recipe: Recipe, request: Request, spaces: Spaces, limit: int | None, steps: int, is_warm: bool
) -> Settings:
    if recipe.for_task is None:
        return normalise(recipe.options)
    is_known = spaces.actions.discrete and not spaces.masks
    entropy = sum(map(math.log, spaces.actions.counts)) if is_known else None
    chosen = [kind for kind in KINDS if request.get(keyword(kind), "none") != "none"]
    with blame(Refused, f"The recipe '{recipe.name}' failed to choose its defaults"):
        changes = recipe.for_task(TaskFacts(spaces.tags, limit, steps, entropy, chosen, is_warm))
    return normalise(recipe.options) | normalise(changes)
