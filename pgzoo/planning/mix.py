"""Chooses the parts of a run, and checks from their tags that they fit together."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from pgzoo import tags
from pgzoo.base.errors import Misfit, Refused
from pgzoo.base.names import dashed, flag
from pgzoo.base.options import Option
from pgzoo.base.run_options import RUN_OPTIONS
from pgzoo.base.specs import ESSENTIAL_KINDS, KINDS, PartSpec, Recipe
from pgzoo.discovery.registry import Registry

ACTION_TAGS = {
    "discrete": frozenset({tags.DISCRETE_ACTIONS}),
    "continuous": frozenset({tags.CONTINUOUS_ACTIONS, tags.BOUNDED_ACTIONS}),
    "mixed": frozenset({tags.MIXED_ACTIONS}),
}
_ALL_ACTION_TAGS = frozenset().union(*ACTION_TAGS.values())
_SPACE_TAGS = _ALL_ACTION_TAGS | {tags.IMAGES, tags.GOALS}


LR_SCHEDULE, CONSTANT = "lr-schedule", "constant"


def stacked(rewards: object) -> list[str]:
    """The names in a list, or in a text with `+` between them."""
    text = "+".join(map(str, rewards)) if isinstance(rewards, list | tuple) else str(rewards)
    return [name for name in map(dashed, text.split("+")) if name not in ("", "none")]


def spaces_for(entry: PartSpec | Recipe) -> list[frozenset[str]]:
    """The tags of each kind of action space, with the observations that a part needs."""
    needed = {tags.IMAGES, tags.GOALS}.intersection(getattr(entry, "requires", ()))
    return [action_tags | needed for action_tags in ACTION_TAGS.values()]


@dataclass(frozen=True)
class Mix:
    """A recipe, with the parts named over it (kind → name), for an environment's tags."""

    registry: Registry
    recipe: Recipe
    named: Mapping[str, str]
    space_tags: Collection[str]
    loggers: Collection[PartSpec] = ()
    lr_schedule: str | None = None

    def parts(self) -> dict[str, PartSpec]:
        """The parts in use, by kind.

        Stacked rewards follow as "reward 2" and so on, and the rates' schedule as "lr-schedule".
        """
        parts: dict[str, PartSpec] = {}
        wanted = list(ESSENTIAL_KINDS)
        while wanted:
            kind = wanted.pop()
            if kind not in parts:
                parts[kind] = self._choose(kind)
                wanted += parts[kind].uses
        parts = {kind: parts[kind] for kind in KINDS if kind in parts}
        for place, name in enumerate(stacked(self._name_of("reward")), 1):
            parts[f"reward {place}" if place > 1 else "reward"] = self.registry.part("reward", name)
        if self.lr_schedule != CONSTANT:
            parts[LR_SCHEDULE] = self.registry.part(
                "schedule", self.lr_schedule or parts["schedule"].name
            )
        return parts

    def options(self) -> dict[str, Option]:
        """The options in use."""
        parts = (*self.parts().values(), *self.loggers)
        ignored = {name for part in parts for name in part.ignores}
        of_run = [option for option in RUN_OPTIONS if option.name not in ignored]
        return {o.name: o for o in (*of_run, *(o for part in parts for o in part.options))}

    def unmet(self) -> list[tuple[PartSpec, str]]:
        """Each part that lacks something, with the tag that it lacks."""
        parts = self.parts().values()
        provided = {*self.space_tags, *(tag for part in parts for tag in part.provides)}
        return [(part, tag) for part in parts for tag in part.requires if tag not in provided]

    def action_spaces(self) -> list[str]:
        """Which of `ACTION_TAGS` these parts can act in."""
        return [
            name
            for name, space_tags in ACTION_TAGS.items()
            if _ALL_ACTION_TAGS.isdisjoint(
                t for _, t in replace(self, space_tags=space_tags).unmet()
            )
        ]

    def check(self, env_name: str, chosen_by_user: Collection[str]) -> None:
        """Refuse a mix that cannot work, or that ignores a kind which the user chose."""
        parts = self.parts()
        for kind in chosen_by_user:
            if kind not in (*parts, "reward"):
                users = [str(part) for part in self.registry.parts() if kind in part.uses]
                raise Misfit(
                    f"{flag(kind)} {self.named[kind]} would have no effect: no part of this "
                    f"{self.recipe.name} run uses one. Drop it, or choose a mix with the "
                    f"{' or the '.join(users)}."
                )
        unmet = self.unmet()
        if not unmet:
            return
        part, tag = min(unmet, key=lambda pair: pair[0].kind not in chosen_by_user)
        lacking = env_name if tag in _SPACE_TAGS else f"this {self.recipe.name} mix"
        if tag == tags.IMAGES:
            tag += " (a Box of dtype uint8, with sides of 10 or more)"
        raise Misfit(f"The {part} needs {tag}, which {lacking} lacks. {self._fix(part)}")

    def _name_of(self, kind: str) -> str | None:
        """Like a preset, a recipe may name a part among its options."""
        return self.named.get(kind) or self.recipe.parts.get(kind) or self.recipe.options.get(kind)

    def _choose(self, kind: str) -> PartSpec:
        name = self._name_of(kind)
        if name is not None:
            return self.registry.part(kind, name)
        defaults = [part for part in self.registry.parts(kind) if part.default]
        if not defaults:
            raise Misfit(f"This {self.recipe.name} mix has no {kind}. Name one with {flag(kind)}.")
        missing = _SPACE_TAGS.difference(self.space_tags)
        fitting = [part for part in defaults if missing.isdisjoint(part.requires)]
        # The part that is most particular to the environment wins.
        return max(fitting, key=lambda p: len(_SPACE_TAGS & {*p.requires}), default=defaults[0])

    def _fix(self, culprit: PartSpec) -> str:
        """The changes that would make the mix work, keeping the culprit if possible."""
        parts = sorted(self.registry.parts(), key=lambda part: part.kind == culprit.kind)
        swaps = [[part] for part in parts if part.kind in KINDS and self.with_part(part).works()]
        if all(part.kind == culprit.kind for (part,) in swaps):
            swaps = [*islice(self._repairs({culprit.kind}), 1), *swaps]
        if swaps:
            texts = [" ".join(f"{flag(p.kind)} {p.name}" for p in swap) for swap in swaps[:4]]
            return f"Use {' or '.join(texts)}."
        others = [replace(self, recipe=recipe) for recipe in self.registry.recipes()]
        if fitting := [mix.recipe.name for mix in others if mix.works()]:
            return f"Use --algo {' or '.join(fitting)}."
        plain = [mix.recipe.name for mix in others if replace(mix, named={}).works()]
        return f"These algorithms fit with their own parts: {', '.join(plain) or 'none'}."

    def _repairs(self, kept: set[str], most: int = 2) -> Iterator[list[PartSpec]]:
        """Changes to other kinds than those `kept`, each of which answers an unmet need."""
        if self.works():
            yield []
            return
        with suppress(Refused):
            for needy, tag in self.unmet()[:1] if most else []:
                for part in self.registry.parts():
                    if part.kind not in kept and (tag in part.provides or part.kind == needy.kind):
                        rests = self.with_part(part)._repairs({*kept, part.kind}, most - 1)
                        yield from ([part, *rest] for rest in rests)

    def with_part(self, part: PartSpec) -> Mix:
        return replace(self, named={**self.named, part.kind: part.name})

    def works(self) -> bool:
        try:
            return not self.unmet() and self.named.keys() <= {*self.parts(), "reward"}
        except Refused:
            return False
