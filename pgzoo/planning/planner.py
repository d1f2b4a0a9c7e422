"""Turns a request into a plan: every choice made, every value checked, nothing built."""

from dataclasses import replace
from typing import Any

from pgzoo.base.errors import Misfit, Refused, UnusedOption
from pgzoo.base.names import flag
from pgzoo.base.options import Annealed, Option, seconds_in
from pgzoo.base.specs import PartSpec
from pgzoo.envs.exclusivity import SHARES_ITS_STATE, why_exclusive
from pgzoo.envs.source import EnvSource
from pgzoo.parts.observations import picture_axes
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.batching import batched_form, fit_count
from pgzoo.planning.config import Settings
from pgzoo.planning.defaults import best_recipe, recipe_defaults
from pgzoo.planning.mix import CONSTANT, LR_SCHEDULE, Mix
from pgzoo.planning.plan import Options, Plan
from pgzoo.planning.presets import find_preset
from pgzoo.planning.request import Layer, Request
from pgzoo.planning.start import find_start, given_sources, inherit, settle_options
from pgzoo.planning.task import find_task


def make_plan(request: Request, spaces: Spaces | None = None, begun: bool = False) -> Plan:
    """Later layers win: part, recipe, preset, config file, flag.

    The environment is made once, to read its spaces, unless `spaces` are given. A run that has
    `begun` needs no more what it started from.
    """
    registry = request.registry
    for layer in (request.file, request.direct):
        layer.refuse_unknown_keys(registry)
    sources = given_sources(request)
    start = None if begun else find_start(sources)
    inherited = inherit(request, start.init) if start and start.init else {}
    env, eval_env, spaces, task = find_task(request, inherited, spaces)
    notes = _notes_on_pictures(spaces)
    if request.get("algo") is None:
        request.direct.settings["algo"], why = best_recipe(request, spaces.tags)
        notes.append(f"Training {request.get('algo')}, because {why}. --algo chooses another.")

    request.drop_replaced(spaces.tags)
    recipe = request.mix(spaces.tags).recipe
    preset = find_preset(registry, request.get("preset", "auto"), recipe.name, env.name)
    tuned = Layer(preset.settings, preset.origin) if preset else Layer({})
    tuned = replace(tuned, settings=tuned.settings | inherited)
    mix = request.mix(spaces.tags, tuned)
    file = request.file
    if preset and preset.name != "auto" and preset.settings.keys() <= file.settings.keys():
        raise Refused(
            f"The preset '{preset.name}' would have no effect: {file.origin} sets it all."
        )
    mix.check(env.name, {*file.parts(registry), *request.direct.parts(registry)})

    declared = mix.options()
    options = {name: option.default for name, option in declared.items()}
    steps = _budget(request, declared["steps"], {**options, **recipe.options, **tuned.settings})
    # A stored config spells out every option that existed then. A later one keeps its part's
    # default, under which the part acts as it did.
    limit, is_warm = env.time_limit, bool(sources)
    own = {} if begun else recipe_defaults(recipe, request, spaces, limit, steps, is_warm)
    defaults = Layer(own, f"the recipe '{recipe.name}'")
    for layer in (defaults, tuned, file, request.direct):
        layer.refuse_unknown_keys(registry)
        with layer.blamed():
            for name, value in layer.options().items():
                if name in declared:
                    options[name] = declared[name].parse(value)
                elif layer is file or layer is request.direct:
                    raise _no_effect(name, mix)
    fit_count(request, env, options, notes)
    given = request.given_options()
    usual = tuned.options().get("envs") or recipe.options.get("envs") or 1
    if recipe.for_more_envs and options["envs"] > usual:
        changes = recipe.for_more_envs(Options(options), options["envs"] / usual)
        options |= {n: declared[n].parse(changes[n]) for n in (changes.keys() & declared) - given}
    settle_options(start, options, sources)
    if options["max_time"]:
        seconds_in(options["max_time"], "--max-time")
    options["log_every"] = options["log_every"] or max(1, min(options["steps"] // 100, 100_000))

    parts = mix.parts()
    options["lr_schedule"] = parts[LR_SCHEDULE].name if LR_SCHEDULE in parts else CONSTANT
    _require_use_of_schedule(parts, options)
    loggers = list(mix.loggers)
    exclusive = env.maker is not None and _allow_for_exclusivity(
        request, env, spaces, parts["runner"], options, notes
    )
    native, options["native_envs"] = batched_form(request, env, spaces, options, notes)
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
        tuple(notes),
        exclusive,
        frozenset(declared.keys() - given),
        eval_env,
        task | sources,
        start,
    )


def _budget(request: Request, option: Option, defaults: Settings) -> int:
    """It is needed before the other options, whose defaults may follow from it."""
    with (request.direct if "steps" in request.direct.settings else request.file).blamed():
        steps: int = option.parse(request.get("steps", defaults["steps"]))
    return steps


def _notes_on_pictures(spaces: Spaces) -> list[str]:
    return [
        f"{leaf.name} has the shape of a picture, but is {leaf.space.dtype}, so it gets no "
        "convolutions. For those, give it as uint8 from 0 to 255."
        for leaf in spaces.observations.leaves
        if len(leaf.shape) > 2
        and picture_axes(leaf.space)
        and leaf not in spaces.observations.images
    ]


def _allow_for_exclusivity(
    request: Request,
    env: EnvSource,
    spaces: Spaces,
    runner: PartSpec,
    options: dict[str, Any],
    notes: list[str],
) -> bool:
    """Use one instance of a simulator that allows no more, unless the user asks for several."""
    counts = [name for name in ("envs", runner.processes) if name]
    asked = [name for name in counts if request.get(name) is not None and options[name] > 1]
    alone = request.get("envs") is not None and all(options[name] == 1 for name in counts)
    apart = options["env_processes"] >= options["envs"]
    if apart or (alone and not options["eval_every"]) or not (why := why_exclusive(env, spaces)):
        return False
    shared = why == SHARES_ITS_STATE
    if options["eval_every"] and not (shared and asked):
        raise Misfit(
            f"'{env.name}' {why}, so it cannot be evaluated during training. Drop --eval-every."
        )
    if asked and not shared:
        raise Misfit(f"'{env.name}' {why}. Use {flag(asked[0])} 1.")
    if asked:
        notes.append(
            f"'{env.name}' seems to be one that {why}, which spoils training. "
            f"Use {flag(asked[0])} 1."
        )
        return False
    options.update(dict.fromkeys(counts, 1))
    notes.append(
        f"'{env.name}' {why}, so this run uses one: {' '.join(f'{flag(n)} 1' for n in counts)}."
    )
    return True


def _require_use_of_schedule(parts: dict[str, PartSpec], options: dict[str, Any]) -> None:
    schedule = parts["schedule"]
    annealed = any(isinstance(value, Annealed) for value in options.values())
    if not (annealed or schedule.default or schedule == parts.get(LR_SCHEDULE)):
        raise Misfit(
            f"--schedule {schedule.name} would have no effect: no option is given as START:END, "
            f"and --lr-schedule is {options['lr_schedule']}."
        )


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
