"""Finds plugins, and holds what they declare."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import pluggy

from pgzoo.errors import Refused, blame
from pgzoo.hookspecs import Hooks
from pgzoo.names import dashed, keyword, match, suggest
from pgzoo.options import Option
from pgzoo.planning.run_options import RESERVED_NAMES, RUN_OPTIONS
from pgzoo.specs import ALL_KINDS, PartSpec, Recipe
from pgzoo.user_files import load_file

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

    @property
    def is_file(self) -> bool:
        return not self.package and self.origin != "script"


class Registry:
    """The installed plugins, and any that the user adds as files or objects.

    An installed plugin that fails is left out whole, with its `error` set. One that the user
    asked for raises instead.
    """

    def __init__(self, plugins: Iterable[object] = ()) -> None:
        self.plugins: list[Plugin] = []
        for point in sorted(entry_points(group="pgzoo"), key=_load_order):
            package, version = (point.dist.name, point.dist.version) if point.dist else ("", "")
            plugin = Plugin(point.name, point.value, package, version)
            try:
                with blame(Refused, f"The plugin '{plugin.name}' failed to load"):
                    self._read(plugin, point.load())
            except Refused as error:
                plugin.error = str(error)
            self.plugins.append(plugin)
        for source in plugins:
            self._add(source)

    def entries(self, kind: str | None = None) -> Iterator[PartSpec | Recipe]:
        for plugin in self.plugins:
            yield from (entry for entry in plugin.entries if kind in (None, entry.kind))

    def parts(self, kind: str | None = None) -> list[PartSpec]:
        return [entry for entry in self.entries(kind) if isinstance(entry, PartSpec)]

    def recipes(self) -> list[Recipe]:
        return [entry for entry in self.entries() if isinstance(entry, Recipe)]

    def part(self, kind: str, name: object) -> PartSpec:
        parts = {part.name: part for part in self.parts(kind)}
        return parts[match(name, parts, kind)]

    def recipe(self, name: object) -> Recipe:
        recipes = {recipe.name: recipe for recipe in self.recipes()}
        return recipes[match(name, recipes, "algorithm")]

    def options(self) -> dict[str, Option]:
        """The run's options and those of every part, chosen or not."""
        declared = [*RUN_OPTIONS, *(option for part in self.parts() for option in part.options)]
        return {option.name: option for option in declared}

    def _add(self, source: object) -> None:
        if isinstance(source, str | Path):
            plugin = Plugin(Path(source).stem, str(Path(source).expanduser().resolve()))
            source = load_file(source)
        else:
            plugin = Plugin(getattr(source, "__name__", type(source).__name__), "script")
        with blame(Refused, f"The plugin '{plugin.name}' failed to load"):
            self._read(plugin, source)
        self.plugins.append(plugin)

    def _read(self, plugin: Plugin, namespace: object) -> None:
        entries: list[PartSpec | Recipe] = []
        preset_files: list[Path] = []
        for hook, items in _call_hooks(plugin, namespace).items():
            if hook == "pgzoo_presets":
                preset_files += map(Path, items)
                continue
            kind = _HOOK_KINDS[hook]
            expected = Recipe if kind == "algorithm" else PartSpec
            for item in items:
                if not isinstance(item, expected):
                    raise Refused(
                        f"The plugin '{plugin.name}' must return a list of {expected.__name__} "
                        f"from {hook}, but gave a {type(item).__name__}."
                    )
                entry = replace(item, name=dashed(item.name), kind=kind, plugin=plugin.name)
                _refuse_clash(entry, [*self.entries(), *entries])
                entries.append(entry)
        if not entries and not preset_files:
            raise Refused(
                f"The plugin '{plugin.name}' registers nothing. Mark a hook such as "
                "pgzoo_advantages with @pgzoo.hookimpl, and return its parts."
            )
        plugin.entries, plugin.preset_files = entries, preset_files


def _load_order(point: EntryPoint) -> tuple[bool, str]:
    """pgzoo's own plugins come first, so that no other can take over their names."""
    return point.dist is None or point.dist.name != "pgzoo", point.name


def _call_hooks(plugin: Plugin, namespace: object) -> dict[str, list[Any]]:
    """Each plugin gets its own manager, so that its results and faults are told apart."""
    manager = pluggy.PluginManager("pgzoo")
    manager.add_hookspecs(Hooks)
    known = list(vars(manager.hook))
    manager.register(namespace, plugin.name)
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
