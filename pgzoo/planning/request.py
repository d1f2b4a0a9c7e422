"""What the user asked for: a config file under keywords or flags. No environment is made yet."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.base.names import keyword, match, suggest
from pgzoo.base.run_options import CHOICES
from pgzoo.base.specs import KINDS
from pgzoo.discovery.registry import Registry
from pgzoo.planning.config import Settings, beside, normalise, read_toml
from pgzoo.planning.mix import ACTION_TAGS, CONSTANT, Mix, stacked

DEFAULT_ENVS = {"discrete": "CartPole-v1", "continuous": "Pendulum-v1"}


@dataclass(frozen=True)
class Layer:
    """Settings from one source. `origin` names it in errors, and is empty for flags."""

    settings: Settings
    origin: str = ""

    @classmethod
    def read(cls, path: Path) -> Layer:
        table = read_toml(path)
        with cls({}, f"'{path}'").blamed():
            return cls(beside(path.parent, normalise(table)), f"'{path}'")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            if not self.origin:
                raise
            error.args = (f"In {self.origin}: {error}",)
            raise

    def parts(self, registry: Registry) -> dict[str, str]:
        named = {kind: self.settings.get(keyword(kind)) for kind in KINDS}
        with self.blamed():
            if (rewards := named.pop("reward")) is not None:
                rewards = (
                    "+".join(registry.part("reward", n).name for n in stacked(rewards)) or "none"
                )
            found = {
                k: registry.part(k, name).name for k, name in named.items() if name is not None
            }
        return found | ({"reward": rewards} if rewards else {})

    def options(self) -> Settings:
        return {name: value for name, value in self.settings.items() if name not in CHOICES}

    def refuse_unknown_keys(self, registry: Registry) -> None:
        known = [*CHOICES, *registry.options()]
        with self.blamed():
            for name in self.settings:
                if name not in known:
                    raise Refused(f"Unknown setting '{name}'.{suggest(name, known)}")


class Request:
    def __init__(
        self,
        settings: Mapping[str, Any],
        file: Layer | None = None,
        registry: Registry | None = None,
    ) -> None:
        direct = normalise(settings)
        config = direct.pop("config", None)
        self.direct = Layer(direct)
        self.file = file or (Layer({}) if config is None else Layer.read(Path(config)))
        plugins = self.direct.settings.get("plugins") or self.file.settings.get("plugins", [])
        self.registry = registry or Registry(plugins)

    def get(self, name: str, default: Any = None) -> Any:
        for layer in (self.direct, self.file):
            if layer.settings.get(name) is not None:
                return layer.settings[name]
        return default

    def given_options(self) -> set[str]:
        return {*self.file.options(), *self.direct.options()}

    def mix(self, space_tags: Collection[str], preset: Layer | None = None) -> Mix:
        algo = self.get("algo")
        if algo is None:
            names = ", ".join(recipe.name for recipe in self.registry.recipes())
            raise Refused(f"Choose an algorithm with --algo, or give an --env. Known: {names}.")
        named: dict[str, str] = {}
        for layer in (preset or Layer({}), self.file, self.direct):
            named |= layer.parts(self.registry)
        loggers = [self.registry.part("logger", name) for name in self.get("loggers", [])]
        recipe = self.registry.recipe(algo)
        below = normalise(recipe.options) | (preset.settings if preset else {})
        rates = self.get("lr_schedule", below.get("lr_schedule"))
        if rates is not None:
            known = [CONSTANT, *(part.name for part in self.registry.parts("schedule"))]
            rates = match(rates, known, "--lr-schedule")
        return Mix(self.registry, recipe, named, space_tags, loggers, rates)

    def drop_replaced(self, space_tags: Collection[str]) -> None:
        """Drop what in the config file served only the algorithm or parts that flags replace.

        So `--config run/config.toml --advantage td` repeats a GAE run with one part changed, and
        `--algo a3c` is not undone by the `runner = "sync"` of an A2C run's config.
        """
        file, mix = self.file, self.mix(space_tags)
        with file.blamed():
            recipe = self.registry.recipe(file.settings.get("algo") or mix.recipe.name)
        own = replace(mix, recipe=recipe, named=file.parts(self.registry))
        if recipe is not mix.recipe:
            usual = replace(own, named={}).parts().items()
            self._drop({keyword(kind) for kind, part in usual if own.named.get(kind) == part.name})
        self._drop(_settings_of(own) - _settings_of(self.mix(space_tags)))

    def _drop(self, names: Collection[str]) -> None:
        kept = {name: value for name, value in self.file.settings.items() if name not in names}
        self.file = replace(self.file, settings=kept)

    def default_action_space(self) -> str:
        """The first of "discrete" and "continuous" that the parts chosen so far can act in."""
        spaces = self.mix(ACTION_TAGS["discrete"]).action_spaces()
        return next((space for space in spaces if space in DEFAULT_ENVS), "discrete")


def _settings_of(mix: Mix) -> set[str]:
    return {*mix.options(), *map(keyword, mix.parts())}
