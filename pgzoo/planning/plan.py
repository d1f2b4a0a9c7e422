"""Turns a request into a plan: every choice made, every value checked, nothing built."""

import traceback
from dataclasses import dataclass, replace
from typing import Any

from pgzoo.base.errors import Refused, UnusedOption
from pgzoo.base.names import dashed, flag
from pgzoo.base.run_options import ACTION_MASKS
from pgzoo.base.specs import PartSpec
from pgzoo.discovery.registry import Plugin, Registry
from pgzoo.envs.source import EnvSource
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.config import PYTHON_OBJECT, normalise
from pgzoo.planning.mix import Mix
from pgzoo.planning.presets import find_preset
from pgzoo.planning.request import DEFAULT_ENVS, Layer, Request

_FEWEST_NATIVE_ENVS = 8  # below this, a plain loop is as fast


class Options(dict[str, Any]):
    """Read-only. Unlike a `MappingProxyType`, it pickles."""

    def _refuse(self, *_: object, **__: object) -> Any:
        raise TypeError("a plan does not change; plan.with_options makes another")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Options, (dict(self),)


@dataclass(frozen=True)
class Plan:
    """All that decides a run's result. Workers receive it pickled."""

    algo: str
    parts: dict[str, PartSpec]
    loggers: list[PartSpec]
    options: Options
    env: EnvSource
    native_env: PartSpec | None
    spaces: Spaces
    preset: str
    """The preset that was applied, in words."""
    plugins: list[Plugin]
    """Those that supply the recipe or a part, without their entries."""

    def with_options(self, **changes: Any) -> "Plan":
        return replace(self, options=Options(self.options | changes))

    @property
    def processes(self) -> int:
        """How many training loops the runner starts."""
        count: int = self.options.get(self.parts["runner"].processes, 1)
        return count

    def provides(self, tag: str) -> bool:
        return any(tag in part.provides for part in self.parts.values())

    def culprit(self, error: BaseException) -> PartSpec | None:
        """The part in whose own code an error arose, if that can be told."""
        for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
            parts = [p for p in self.parts.values() if p.module == frame.f_globals.get("__name__")]
            owner = frame.f_code.co_qualname.partition(".")[0]
            named = [p for p in parts if getattr(p.load(), "__name__", None) == owner]
            if named or len(parts) == 1:
                return (named or parts)[0]
        return None

    @property
    def part_names(self) -> dict[str, str]:
        return {kind: part.name for kind, part in self.parts.items()}


def make_plan(request: Request, spaces: Spaces | None = None) -> Plan:
    """Later layers win: part, recipe, preset, config file, flag.

    The environment is made once, to read its spaces, unless `spaces` are given.
    """
    registry = request.registry
    for layer in (request.file, request.direct):
        layer.refuse_unknown_keys(registry)
    default_env = DEFAULT_ENVS[request.default_action_space()]
    env = EnvSource.parse(
        request.get("env", default_env),
        [layer.settings.get("env_args") or {} for layer in (request.file, request.direct)],
        request.get("wrappers", []),
    )
    if spaces is None:
        if PYTHON_OBJECT in str([env.given, env.args, env.given_wrappers]):
            raise Refused(
                "This environment, or an argument or wrapper of it, was a Python object, which a "
                "file cannot hold. Give it again with --env, --env-arg or --wrapper."
            )
        env = env.resolved(registry.parts("env-family"))
        spaces = env.read_spaces(ACTION_MASKS.parse(request.get(ACTION_MASKS.name, True)))

    request.drop_replaced(spaces.tags)
    recipe = request.mix(spaces.tags).recipe
    preset = find_preset(registry, request.get("preset", "auto"), recipe.name, env.name)
    tuned = Layer(preset.settings, preset.origin) if preset else Layer({})
    mix = request.mix(spaces.tags, tuned)
    file = request.file
    if preset and preset.name != "auto" and preset.settings.keys() <= file.settings.keys():
        raise Refused(
            f"The preset '{preset.name}' would have no effect: {file.origin} sets it all."
        )
    mix.check(env.name, {*file.parts(registry), *request.direct.parts(registry)})

    declared = mix.options()
    options = {name: option.default for name, option in declared.items()}
    defaults = Layer(normalise(recipe.options), f"the recipe '{recipe.name}'")
    for layer in (defaults, tuned, file, request.direct):
        layer.refuse_unknown_keys(registry)
        with layer.blamed():
            for name, value in layer.options().items():
                if name in declared:
                    options[name] = declared[name].parse(value)
                elif layer is file or layer is request.direct:
                    raise _no_effect(name, mix)
    options["log_every"] = options["log_every"] or max(1, min(options["steps"] // 100, 100_000))

    parts = mix.parts()
    loggers = list(mix.loggers)
    native, options["native_envs"] = _native_env(registry, env, options)
    entries = (recipe, native, env.family, *parts.values(), *loggers)
    used = {entry.plugin for entry in entries if entry}
    plugins = [replace(plugin, entries=[]) for plugin in registry.plugins if plugin.name in used]
    return Plan(
        recipe.name,
        parts,
        loggers,
        Options(options),
        env,
        native,
        spaces,
        str(preset or "none"),
        plugins,
    )


def _native_env(
    registry: Registry, env: EnvSource, options: dict[str, Any]
) -> tuple[PartSpec | None, bool]:
    """A plugin's vector form of the environment, and whether that or its family's is used."""
    wanted = options["native_envs"] and options["envs"] >= _FEWEST_NATIVE_ENVS
    if not wanted or options["env_processes"] or env.args or env.given_wrappers:
        return None, False
    ids = {part.name: part for part in registry.parts("vector-env")}
    part = ids.get(dashed(env.given)) if isinstance(env.given, str) else None
    return part, bool(part or env.vector_form)


def _no_effect(name: str, mix: Mix) -> UnusedOption:
    readers = [p for p in mix.registry.parts() if any(o.name == name for o in p.options)]
    fitting = [part for part in readers if mix.with_part(part).works()]
    owners = [f"{flag(part.kind)} {part.name}" for part in fitting or readers]
    otherwise = f", or use it with {' or '.join(owners)}" if owners else ""
    error = UnusedOption(
        f"{flag(name)} would have no effect: no part of this {mix.recipe.name} run reads it. "
        f"Drop it{otherwise}."
    )
    error.name = name
    return error
