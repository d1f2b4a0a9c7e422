"""Finds plugins, and holds what they declare."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import pluggy

from pgzoo.base.errors import Refused, blame
from pgzoo.base.names import dashed, keyword, match, suggest, user_path
from pgzoo.base.options import Option
from pgzoo.base.run_options import RESERVED_NAMES, RUN_OPTIONS
from pgzoo.base.specs import ALL_KINDS, PartSpec, Recipe
from pgzoo.discovery.hookspecs import Hooks
from pgzoo.discovery.registration import loading_plugin, registered_in, registered_in_script
from pgzoo.discovery.user_files import load_file

DISABLE_VARIABLE = "PGZOO_DISABLE_PLUGINS"
SCRIPT = "script"

_HOOK_KINDS = {f"pgzoo_{keyword(plural)}": kind for kind, plural in ALL_KINDS.items()}
_HOOK_KINDS["pgzoo_recipes"] = _HOOK_KINDS.pop("pgzoo_algorithms")


@dataclass
class Plugin:
    name: str
    origin: str
    package: str = ""
    version: str = ""
    entries: list[PartSpec | Recipe] = field(default_factory=list)
    preset_files: list[Path] = field(default_factory=list)
    error: str = ""
    disabled: bool = False

    @property
    def is_file(self) -> bool:
        return not self.package and self.origin != SCRIPT


class Registry:
    """The installed plugins, and any that the user adds as files or objects.

    An installed plugin that fails is left out whole, with its `error` set. One that the user
    asked for raises instead.
    """

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self.plugins: list[Plugin] = []
        disabled = set(map(dashed, os.environ.get(DISABLE_VARIABLE, "").split(","))) - {""}
        for point in sorted(entry_points(group="pgzoo"), key=_load_order):
            package, version = (point.dist.name, point.dist.version) if point.dist else ("", "")
            plugin = Plugin(point.name, point.value, package, version)
            plugin.disabled = not disabled.isdisjoint(map(dashed, (point.name, package)))
            try:
                if not plugin.disabled:
                    self._load(plugin, point.load)
            except Refused as error:
                plugin.error = str(error)
            self.plugins.append(plugin)
        for source in plugins:
            self._add(source)
        known = [entry.factory for entry in self.entries() if isinstance(entry, PartSpec)]
        if own := [e for e in registered_in_script() if getattr(e, "factory", None) not in known]:
            self.plugins.append(self._accept(Plugin(SCRIPT, SCRIPT), own))
        self._parts: dict[str | None, list[PartSpec]] = {}
        for entry in self.entries():
            if isinstance(entry, PartSpec):
                for kind in (None, entry.kind):
                    self._parts.setdefault(kind, []).append(entry)

    def entries(self, kind: str | None = None) -> Iterator[PartSpec | Recipe]:
        for plugin in self.plugins:
            yield from (entry for entry in plugin.entries if kind in (None, entry.kind))

    def parts(self, kind: str | None = None) -> list[PartSpec]:
        return [*self._parts.get(kind, ())]

    def recipes(self) -> list[Recipe]:
        return [entry for entry in self.entries() if isinstance(entry, Recipe)]

    def part(self, kind: str, name: object) -> PartSpec:
        parts = {part.name: part for part in self.parts(kind)}
        try:
            return parts[match(name, parts, kind)]
        except Refused as error:
            others = [e for e in self.entries() if e.name == dashed(str(name))]
            hint = "A part in a file of your own needs --plugin FILE.py."
            hint = f"The {others[0].kind} '{name}' is of another kind." if others else hint
            raise Refused(f"{error} {hint}") from None

    def recipe(self, name: object) -> Recipe:
        recipes = {recipe.name: recipe for recipe in self.recipes()}
        return recipes[match(name, recipes, "algorithm")]

    def find(self, name: str) -> list[PartSpec | Recipe]:
        """All that goes by `NAME` or `KIND:NAME`."""
        found = [e for e in self.entries() if dashed(name) in (e.name, f"{e.kind}:{e.name}")]
        if not found:
            hint = suggest(name, (entry.name for entry in self.entries())) or " See pgzoo list."
            raise Refused(f"No algorithm or part is named '{name}'.{hint}")
        return found

    def find_one(self, name: str) -> PartSpec | Recipe:
        """An algorithm wins over the updater that has its name."""
        found = self.find(name)
        first, *others = [entry for entry in found if isinstance(entry, Recipe)] or found
        if others:
            choices = " or ".join(f"{entry.kind}:{entry.name}" for entry in (first, *others))
            raise Refused(f"Several kinds have a part named '{name}'. Ask for {choices}.")
        return first

    def options(self) -> dict[str, Option]:
        """The run's options and those of every part, chosen or not."""
        declared = [*RUN_OPTIONS, *(option for part in self.parts() for option in part.options)]
        return {option.name: option for option in declared}

    def _add(self, source: object) -> None:
        if isinstance(source, str | Path):
            plugin = Plugin(Path(source).stem, str(user_path(source).resolve()))
            if any(other.origin == plugin.origin for other in self.plugins):
                return
            self._load(plugin, lambda: load_file(source))
        else:
            plugin = Plugin(getattr(source, "__name__", type(source).__name__), SCRIPT)
            self._load(plugin, lambda: source)
        self.plugins.append(plugin)

    def _load(self, plugin: Plugin, load: Callable[[], object]) -> None:
        with blame(Refused, f"The plugin '{plugin.name}' failed to load"), loading_plugin():
            namespace = load()
            results = _call_hooks(plugin, namespace)
            preset_files = list(map(Path, results.pop("pgzoo_presets", [])))
            entries: list[PartSpec | Recipe] = [*registered_in(namespace)]
            for hook, items in results.items():
                entries += [_declared(plugin, hook, item) for item in items]
            if not entries and not preset_files:
                raise Refused(
                    f"The plugin '{plugin.name}' registers nothing. Decorate a part with "
                    "@pgzoo.register, or a hook such as pgzoo_advantages with @pgzoo.hookimpl."
                )
            self._accept(plugin, entries).preset_files = preset_files

    def _accept(self, plugin: Plugin, entries: Iterable[PartSpec | Recipe]) -> Plugin:
        accepted: list[PartSpec | Recipe] = []
        for entry in entries:
            entry = replace(entry, name=dashed(entry.name), plugin=plugin.name)
            _refuse_clash(entry, [*self.entries(), *accepted])
            accepted.append(entry)
        plugin.entries = accepted
        return plugin


def _declared(plugin: Plugin, hook: str, item: object) -> PartSpec | Recipe:
    expected = Recipe if _HOOK_KINDS[hook] == "algorithm" else PartSpec
    if not isinstance(item, expected):
        raise Refused(
            f"The plugin '{plugin.name}' must return a list of {expected.__name__} from {hook}, "
            f"but gave a {type(item).__name__}."
        )
    return replace(item, kind=_HOOK_KINDS[hook])


def _load_order(point: EntryPoint) -> tuple[bool, str]:
    """pgzoo's own plugins come first, so that no other can take over their names."""
    return point.dist is None or point.dist.name != "pgzoo", point.name


def _call_hooks(plugin: Plugin, namespace: object) -> dict[str, list[Any]]:
    """Each plugin gets its own manager, so that its results and faults are told apart."""
    manager = pluggy.PluginManager("pgzoo")
    manager.add_hookspecs(Hooks)
    known = list(vars(manager.hook))
    manager.register(namespace, plugin.name)
    for name in set(known).intersection(dir(namespace)):
        if not getattr(manager.hook, name).get_hookimpls():
            raise Refused(f"The plugin '{plugin.name}' must mark {name} with @pgzoo.hookimpl.")
    results = {}
    for name, hook in vars(manager.hook).items():
        if not hook.has_spec():
            raise Refused(
                f"The plugin '{plugin.name}' implements an unknown hook '{name}'."
                f"{suggest(name, known)}"
            )
        for result in hook():
            results[name] = list(result) if isinstance(result, Iterable) else [result]
    return results


def _refuse_clash(entry: PartSpec | Recipe, others: list[PartSpec | Recipe]) -> None:
    for other in others:
        if (other.kind, other.name) == (entry.kind, entry.name):
            raise Refused(
                f"The plugins '{other.plugin}' and '{entry.plugin}' both register the "
                f"{entry.kind} '{entry.name}'. Rename one."
            )
    if isinstance(entry, Recipe):
        return
    for option in entry.options:
        # Parts of one kind never meet in a run, and equal options are one option.
        owners = ["pgzoo itself"] if option.name in RESERVED_NAMES else []
        owners += [
            f"the {other} of the plugin '{other.plugin}'"
            for other in others
            if isinstance(other, PartSpec) and other.kind != entry.kind
            for theirs in other.options
            if theirs.name == option.name and theirs != option
        ]
        if owners:
            raise Refused(
                f"{option.flag} is declared by both {owners[0]} and the {entry} of the plugin "
                f"'{entry.plugin}'. Rename it."
            )
