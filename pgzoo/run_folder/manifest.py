"""The two files that describe a run: `config.toml` runs it again, `run.json` says what ran."""

import ast
import json
import platform
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import tomli_w

from pgzoo.base.errors import Refused
from pgzoo.base.names import keyword
from pgzoo.planning.config import PYTHON_OBJECT, beside
from pgzoo.planning.plan import Plan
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


def manifest_text(plan: Plan) -> str:
    packages = {name: version(name) for name in ("pgzoo", "torch", "gymnasium", "numpy")}
    manifest = {
        "format": FORMAT,
        "versions": {"python": platform.python_version(), **packages},
        "plugins": [
            {"name": p.name, "package": p.package, "version": p.version, "origin": p.origin}
            for p in plan.plugins
        ],
        "preset": plan.preset,
        "spaces": describe_spaces(plan.spaces),
    }
    return json.dumps(manifest, indent=2) + "\n"


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else PYTHON_OBJECT


def _as_literal(value: Any) -> str:
    for write, read in ((json.dumps, json.loads), (repr, ast.literal_eval)):
        with suppress(TypeError, ValueError, SyntaxError):
            if read(text := write(value)) == value:
                return text
    return PYTHON_OBJECT
