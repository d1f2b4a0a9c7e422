"""Chooses how a run's environments are batched, and says why where a batched form goes unused."""

import inspect
from typing import Any

from gymnasium.envs.registration import EnvSpec

from pgzoo import tags
from pgzoo.base.errors import Misfit, Refused
from pgzoo.base.names import dashed
from pgzoo.base.signatures import signature_of
from pgzoo.base.specs import PartSpec
from pgzoo.envs.forms import Form
from pgzoo.envs.inspection import inspected
from pgzoo.envs.source import EnvSource
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.request import Request

_FEWEST_ENVS = 8  # below this, a plain loop is as fast as a vector form


def fit_count(request: Request, env: EnvSource, options: dict[str, Any], notes: list[str]) -> None:
    """An environment that is batched itself may have a say in `--envs`."""
    if env.form != Form.SINGLE and options["env_processes"]:
        raise Misfit(f"'{env.name}' is {env.form}, so it takes no --env-processes.")
    asked = request.get("envs") is not None
    count = env.fixed_count or -(-options["envs"] // env.agents) * env.agents
    if asked and count != options["envs"]:
        if env.fixed_count:
            raise Misfit(
                f"'{env.name}' always has {count} copies. Drop --envs, or let it take num_envs."
            )
        notes.append(f"--envs counts agents, and a game has {env.agents}. This run has {count}.")
    options["envs"] = count


def batched_form(
    request: Request, env: EnvSource, spaces: Spaces, options: dict[str, Any], notes: list[str]
) -> tuple[PartSpec | None, bool]:
    """A plugin's batched form of an id, and whether that or any other is used."""
    spec = env.maker
    if env.wrappers and inspect.isclass(spec) and hasattr(spec, "initial"):
        notes.append(f"Wrappers take one copy at a time, so '{env.name}' runs slowly, as Python.")
    if not (options["native_envs"] and isinstance(spec, EnvSpec) and env.form == Form.SINGLE):
        return None, False
    origin = getattr(spec.entry_point, "__module__", str(spec.entry_point))
    named = [p for p in request.registry.parts("vector-env") if p.name == dashed(spec.id)]
    part = next((each for each in named if not each.ids or each.covers(origin)), None)
    if not (part or env.vector_form or (spec.vector_entry_point and not env.family)):
        return None, False
    is_tensor = part is not None and tags.TENSOR_FORM in part.provides
    if env.wrappers or spec.additional_wrappers:
        why = "wrappers take one copy at a time"
    elif options["env_processes"]:
        why = "--env-processes is given"
    elif is_tensor:
        why = _what_it_lacks(part, spec, env)
    elif options["envs"] < _FEWEST_ENVS:
        if options["envs"] == 1 and request.get("native_envs") is None:
            return None, False
        why = f"it pays only from --envs {_FEWEST_ENVS} up"
    elif part or env.family:
        why = "it takes no arguments" if env.args else ""
    else:
        why = _fault_of_vector_entry(env, spaces)
    if why:
        form = "tensor" if is_tensor else "vector"
        notes.append(f"The faster {form} form of '{env.name}' is not used: {why}.")
    return (None, False) if why else (part, True)


def _what_it_lacks(part: Any, spec: EnvSpec, env: EnvSource) -> str:
    given = {*spec.kwargs, *env.args} - {"max_episode_steps"}
    unknown = sorted(given - set(signature_of(part.load()).parameters)) if given else []
    return f"it takes no {unknown[0]}" if unknown else ""


def _fault_of_vector_entry(env: EnvSource, spaces: Spaces) -> str:
    try:
        _, theirs = inspected(env.as_vector(), bool(spaces.masks))
    except (Refused, ImportError, AttributeError) as error:
        return str(error).rstrip(".")
    ours, others = (
        (each.observation_space, each.action_space, each.masks and each.masks.source)
        for each in (spaces, theirs)
    )
    return "" if ours == others else "its spaces or its action masks differ from the single one's"
