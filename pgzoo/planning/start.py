"""What `--init` and `--demos` name, and the settings that follow from them."""

import os
from pathlib import Path
from typing import Any

from pgzoo.base.errors import Misfit, Refused, UnusedOption, blame
from pgzoo.base.names import dashed, flag, user_path
from pgzoo.envs.lookup import find_function
from pgzoo.planning.config import PYTHON_OBJECT, Settings, read_toml
from pgzoo.planning.plan import Start
from pgzoo.planning.request import Request

_SCALING = ("scale_observations", "scale_rewards", "robust_scaling")
_PLAYED_STEPS, _STORED_STEPS, _LONGEST_HOLD = 5_000, 1_000_000, 10_000


def given_sources(request: Request) -> Settings:
    named = {name: request.get(name) for name in ("init", "demos")}
    return {name: value for name, value in named.items() if dashed(str(value)) != "none"}


def find_start(sources: Settings) -> Start | None:
    init, demos = sources.get("init"), sources.get("demos")
    if init is not None and not os.path.isfile((init := user_path(str(init))) / "run.json"):  # noqa: PTH113
        raise Refused(f"--init takes the folder of a run, and '{init}' is not one.")
    if demos == PYTHON_OBJECT:
        raise Refused("--demos was a Python object, which a file cannot hold. Give it again.")
    if demos is not None and not callable(demos):
        text = str(demos)
        if os.path.isdir(user_path(text)):  # noqa: PTH112 (Path's may raise)
            demos = user_path(text)
        elif ":" in text or text.endswith(".py"):
            with blame(Refused, f"Could not load --demos {text}, as file.py:function"):
                demos = find_function(text)
    return Start(init, demos) if sources else None


def inherit(request: Request, run: Path) -> Settings:
    """The network, the policy and the scaling of the `init` run, so that its weights fit.

    A request with no algorithm gets that run's.
    """
    stored, registry = {"robust_scaling": False} | read_toml(run / "config.toml"), request.registry
    if request.get("algo") is None:
        request.direct.settings["algo"] = stored.get("algo")
    with blame(Refused, f"Cannot start from '{run}'"):
        parts = [registry.part(kind, str(stored[kind])) for kind in ("policy", "network")]
    recipe = request.mix(()).recipe
    wanted = request.get("policy", recipe.parts.get("policy", parts[0].name))
    if registry.part("policy", wanted) is not parts[0]:
        raise Misfit(
            f"'{run}' has the {parts[0]}, and this {recipe.name} run has '{wanted}'. To "
            "imitate it instead, give it as --demos."
        )
    names = {"policy", "network", *_SCALING, *(o.name for part in parts for o in part.options)}
    return {name: value for name, value in stored.items() if name in names}


def settle_options(start: Start | None, options: dict[str, Any], sources: Settings) -> None:
    for name, needs in (("demo_steps", ["demos"]), ("hold_policy", ["init", "demos"])):
        if options[name] is not None and not sources.keys() & needs:
            error = UnusedOption(f"{flag(name)} has no effect without {flag(needs[0])}. Drop it.")
            error.name = name
            raise error
    if sources and options["hold_policy"] is None:
        options["hold_policy"] = min(options["steps"] // 20, _LONGEST_HOLD)
    if start and start.demos and options["demo_steps"] is None:
        played = callable(start.demos) or os.path.isfile(f"{start.demos}/run.json")  # noqa: PTH113
        options["demo_steps"] = _PLAYED_STEPS if played else _STORED_STEPS
