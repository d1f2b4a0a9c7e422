"""`pgzoo new-plugin`: writes a package that works as it is."""

import re
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from pgzoo.authoring.scaffold.declarations import DECLARATIONS
from pgzoo.base.errors import Refused
from pgzoo.base.names import dashed, keyword, match_kind
from pgzoo.base.specs import ALL_KINDS
from pgzoo.discovery.registry import Registry

_PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "pgzoo-{name}"
version = "0.1.0"
description = "The {kind} '{name}' for pgzoo"
readme = "README.md"
requires-python = ">=3.14"
# pgzoo is not listed: it is not on PyPI, and pip would fetch whatever has its name there.
dependencies = []
"""
_ENTRY_POINT = """
[project.entry-points.pgzoo]
{name} = "{package}"
"""
_README = """\
# pgzoo-{name}

The {kind} `{name}` for pgzoo. Its code is in `{package}/`.

Where pgzoo is installed, from this folder:

```bash
pip install -e .
pgzoo check {subject}
{command}
pip install pytest && pytest
```
"""
_TEST = """\
import pgzoo


def test_it_conforms():
    checked = pgzoo.{check}
    assert checked.passed, checked
"""
_PART = '''\
"""Declares the part. pgzoo imports this file for every command, so torch stays in `part.py`."""

from pgzoo import Option, PartSpec, hookimpl{tags}


@hookimpl
def pgzoo_{plural}() -> list[PartSpec]:
    return [
        PartSpec(
            "{name}",
            "{summary}",
            "{package}.part:{factory}",
            options=[{options}
            ],{more}
        )
    ]
'''
_RECIPE = '''\
"""An algorithm is a named choice of parts, with defaults for their options."""

from pathlib import Path

from pgzoo import Recipe
from pgzoo import hookimpl


@hookimpl
def pgzoo_recipes() -> list[Recipe]:
    parts = {{"feed": "segments", "advantage": "gae", "baseline": "value", "updater": "pg"}}
    options = {{"envs": 16, "rollout_steps": 16, "standardize": True}}
    return [Recipe("{name}", "A2C with standardised GAE", parts, options=options)]


@hookimpl
def pgzoo_presets() -> list[Path]:
    return [Path(__file__).with_name("presets.toml")]
'''
_PRESETS = '[[preset]]\nalgo = "{name}"\nenv = "CartPole-v1"\nsteps = 200_000\n'


class Written(NamedTuple):
    files: list[str]
    subject: str
    command: str


def write_plugin(folder: Path, kind: str, name: str | None) -> Written:
    kinds = {each: ALL_KINDS[each] for each in (*DECLARATIONS, "algorithm")}
    kind = match_kind(kind, kinds | {"environment": "environments"})
    name = dashed(name or dashed(folder.resolve().name).removeprefix("pgzoo-"))
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) or len(name) > 60:
        raise Refused(f"'{name}' cannot name a plugin. Give a --name of letters, digits and '-'.")
    entries = Registry().entries(kind) if kind in kinds else []
    if taken := [entry for entry in entries if entry.name == name]:
        raise Refused(
            f"The plugin '{taken[0].plugin}' has the {kind} '{name}'. Give another --name."
        )
    package = f"pgzoo_{keyword(name)}"
    if package == "pgzoo_plugins":
        raise Refused("pgzoo's own parts are in the package pgzoo_plugins. Give another --name.")
    subject, check = f"{kind}:{name}", f'check("{kind}:{name}", compile=False)'
    if kind == "environment":
        subject, check = f"--env {package}.part:Puck", f'check_env("{package}.part:Puck")'
        chosen = f"--algo ppo {subject}"
    elif kind == "algorithm":
        chosen = f"--algo {name}"
    else:
        chosen = f"--algo {DECLARATIONS[kind].algo} --{kind} {name}"
    words = {"name": name, "kind": kind, "package": package, "command": f"pgzoo run {chosen}"}
    words |= {"subject": subject, "check": check}
    contents = {
        "pyproject.toml": (_PYPROJECT + _ENTRY_POINT * (kind != "environment")).format(**words),
        "README.md": _README.format(**words),
        **{f"{package}/{file}": text for file, text in _package(words).items()},
        f"tests/test_{keyword(name)}.py": _TEST.format(**words),
    }
    try:
        if any((folder / file).exists() for file in contents):
            raise Refused(f"'{folder}' already holds files of a package. Choose a new folder.")
        for file, text in contents.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8")
    except OSError as error:
        raise Refused(f"Cannot write '{error.filename}': {error.strerror}.") from error
    return Written(list(contents), subject, words["command"])


def _package(words: dict[str, str]) -> dict[str, str]:
    kind = words["kind"]
    if kind == "algorithm":
        return {"__init__.py": _RECIPE.format(**words), "presets.toml": _PRESETS.format(**words)}
    template = (files(__name__) / "templates" / f"{keyword(kind)}.py").read_text(encoding="utf-8")
    if kind == "environment":
        return {"__init__.py": "", "part.py": template}
    declared = DECLARATIONS[kind]
    declaration = _PART.format(
        **words,
        plural=keyword(ALL_KINDS[kind]),
        summary=declared.summary,
        factory=declared.factory,
        tags=", tags" if declared.tags else "",
        options="".join(f"\n{' ' * 16}Option({each})," for each in declared.option.split(";")),
        more="".join(f"\n{' ' * 12}{each.strip()}," for each in declared.tags.split(";") if each),
    )
    return {"__init__.py": declaration, "part.py": template}
