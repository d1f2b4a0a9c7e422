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
from pgzoo.planning.config import PYTHON_OBJECT, beside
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
        "env_args": [f"{key}={_as_literal(value)}" for key, value in env.args.items()],
        "wrappers": [_as_text(wrapper) for wrapper in env.given_wrappers],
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
    return re.sub(r"^.*[/\\](?=[^/\\]+\.py(:[^:]+)?$)", "", str(value))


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
    }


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
