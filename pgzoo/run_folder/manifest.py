"""The two files that describe a run: `config.toml` runs it again, `run.json` says what ran."""

import ast
import json
import platform
import re
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from pgzoo.base.errors import Refused
from pgzoo.base.names import keyword
from pgzoo.envs.arguments import Typed
from pgzoo.planning.config import NAME_IN_FILE, PYTHON_OBJECT, Settings, beside, read_toml
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.migrations import migrate_manifest
from pgzoo.run_folder.space_data import describe_spaces

FORMAT = 2


def require_format(folder: str | Path, found: int, newest: int) -> None:
    if found > newest:
        raise Refused(
            f"'{folder}' has format {found}, and this pgzoo reads up to {newest}. "
            "Upgrade pgzoo to open it."
        )


def config_text(plan: Plan) -> str:
    return tomli_w.dumps(config_settings(plan))


def config_settings(plan: Plan) -> dict[str, Any]:
    """Every setting spelled out, so that later changes to defaults and presets do not touch it."""
    env = plan.env
    settings = {
        "algo": plan.algo,
        "env": _as_text(env.given),
        "env_args": _stored(env.args),
        "wrappers": [_as_text(wrapper) for wrapper in env.given_wrappers],
        **{name: _stored(value) for name, value in plan.task.items()},
        "plugins": [plugin.origin for plugin in plan.plugins if plugin.is_file],
        "loggers": [logger.name for logger in plan.loggers],
        "preset": "none",
        **{keyword(kind): name for kind, name in plan.part_names.items()},
        **{name: "none" if value is None else value for name, value in plan.options.items()},
    }
    return {k: v for k, v in beside(Path.cwd(), settings).items() if v != []}


def read_manifest(run: Path) -> dict[str, Any]:
    manifest = json.loads((run / "run.json").read_bytes())
    require_format(run, manifest["format"], FORMAT)
    return migrate_manifest(manifest) if manifest["format"] == 1 else manifest


def without_folders(value: object) -> str:
    """A setting as text, with each Python file under its bare name, which a move leaves alone."""
    if isinstance(value, list | tuple):
        return str([*map(without_folders, value)])
    return re.sub(rf"^.*?[/\\](?=[^/\\]+\.py({NAME_IN_FILE})?$)", "", str(value))


def manifest_of(plan: Plan) -> dict[str, Any]:
    packages = {name: version(name) for name in ("pgzoo", "torch", "gymnasium", "numpy")}
    return {
        "format": FORMAT,
        "versions": {"python": platform.python_version(), **packages},
        "plugins": [
            {"name": p.name, "package": p.package, "version": p.version, "origin": p.origin}
            for p in plan.plugins
        ],
        "preset": plan.preset,
        "spaces": describe_spaces(plan.spaces),
        "loaded": [],
        "started_from": _origin(plan),
    }


def _stored(value: object) -> object:
    if isinstance(value, dict):
        return [f"{key}={_as_literal(item)}" for key, item in value.items()]
    return [*map(_as_text, value)] if isinstance(value, list | tuple) else _as_text(value)


def _origin(plan: Plan) -> dict[str, Any]:
    origin: Settings = {
        name: _as_text(plan.task[name]) for name in ("init", "demos") if name in plan.task
    }
    if plan.start and (run := plan.start.init):
        config = read_toml(run / "config.toml")
        origin |= {name: without_folders(config.get(name)) for name in ("algo", "env")}
        origin["before"] = read_manifest(run).get("started_from", {})
    return origin


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else PYTHON_OBJECT


def _as_literal(value: Any) -> str:
    if isinstance(value, Typed):
        return value
    for write, read in ((json.dumps, json.loads), (repr, ast.literal_eval)):
        with suppress(TypeError, ValueError, SyntaxError):
            if repr(again := read(text := write(value))) == repr(value) or again == value:
                return text
    return PYTHON_OBJECT
