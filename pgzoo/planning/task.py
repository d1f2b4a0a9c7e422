"""The environments that a run trains and is scored in, and what it is shown of them."""

from dataclasses import replace
from typing import Any, NamedTuple

from pgzoo.base.errors import Refused
from pgzoo.base.run_options import ACTION_MASKS, ROBUST_SCALING
from pgzoo.envs.arguments import split_arguments
from pgzoo.envs.inspection import inspected
from pgzoo.envs.source import EnvSource
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.config import PYTHON_OBJECT, Settings
from pgzoo.planning.request import DEFAULT_ENVS, Request

_KEYS = ("hide", "hide_from_policy", "track")


class Task(NamedTuple):
    env: EnvSource
    eval_env: EnvSource | None
    spaces: Spaces
    settings: Settings
    """Those that `env` does not hold, and that are in use."""


def find_task(request: Request, inherited: Settings, spaces: Spaces | None) -> Task:
    """Environments are made once, to read their spaces, unless `spaces` are given."""

    def layers(name: str) -> list[Any]:
        return [layer.settings.get(name) or {} for layer in (request.file, request.direct)]

    def parsed(given: object, arguments: list[Any]) -> EnvSource:
        source = EnvSource.parse(given, arguments, request.get("wrappers", []))
        return replace(source, hidden=(*settings["hide"],), tracked=(*settings["track"],))

    settings: Settings = {name: [*map(str, request.get(name, []))] for name in _KEYS}
    own_arguments = {
        k: v for each in layers("eval_env_args") for k, v in split_arguments(each).items()
    }
    settings |= {name: request.get(name) for name in ("eval_env", "train_wrappers")}
    settings["eval_env_args"] = own_arguments
    given = request.get("env") or DEFAULT_ENVS[request.default_action_space()]
    env, eval_env = parsed(given, layers("env_args")), None
    if spaces is None:
        if PYTHON_OBJECT in str([env.given, env.args, env.given_wrappers, settings]):
            raise Refused(
                "This environment, or an argument or wrapper of it, was a Python object, which a "
                "file cannot hold. Give it again with --env, --env-arg or --wrapper."
            )
        families = request.registry.parts("env-family")
        wishes = [
            option.parse(request.get(option.name, inherited.get(option.name, True)))
            for option in (ACTION_MASKS, ROBUST_SCALING)
        ]
        env = env.resolved(families).with_wrappers(settings["train_wrappers"] or [])
        env, spaces = inspected(env, *wishes)
        if settings["eval_env"] or own_arguments or settings["train_wrappers"]:
            eval_env = parsed(settings["eval_env"] or given, [*layers("env_args"), own_arguments])
            eval_env, theirs = inspected(eval_env.resolved(families), *wishes)
            if why := spaces.misfit(theirs):
                raise Refused(f"The agent cannot be scored in '{eval_env.name}': {why}.")
            settings["eval_env_args"] = {key: eval_env.args[key] for key in own_arguments}
        if private := settings["hide_from_policy"]:
            mask, wide = spaces.masks.source if spaces.masks else "", spaces.observations.wide
            spaces = Spaces(spaces.observation_space, spaces.action_space, mask, wide, private)
    return Task(env, eval_env, spaces, {name: value for name, value in settings.items() if value})
