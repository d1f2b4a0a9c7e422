"""What a run really loaded: a digest of each piece of code and data that can change its result."""

import hashlib
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from pgzoo.base.errors import Refused, blame, package_of
from pgzoo.discovery.own_modules import imports_of, own_modules, text_of
from pgzoo.discovery.user_files import path_of
from pgzoo.planning.config import PYTHON_OBJECT
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.code_digest import digest_of
from pgzoo.run_folder.manifest import config_settings

Loaded = dict[str, str]
"""Digests, each under a name that no move of the project changes."""

OBJECTS, ENVIRONMENT = "the code that was given", "the environment"
_DATA = "the data in "
# An argument with such a word in its name is where the environment writes.
_WRITTEN = re.compile(
    r"(^|[_ ])(log|out|save|dump|trace|video|record|render|cache|te?mp)", re.IGNORECASE
)
_BLOCK, _MOST_BLOCKS, _MOST_FILES = 2**20, 256, 2000


def loaded_by(plan: Plan) -> Loaded:
    env = plan.env
    versions = {p.name: p.version for p in plan.plugins if p.package != "pgzoo"}
    specs = [*plan.parts.values(), *filter(None, (plan.native_env, env.family))]
    with blame(Refused, "Could not load a part"):
        theirs = [part.load() for part in plan.parts.values() if part.plugin in versions]
    maker = getattr(env.maker, "entry_point", env.maker)
    code = [maker, env.args, env.wrappers, theirs, [*versions.values()]]
    if scored := plan.eval_env:
        code += [getattr(scored.maker, "entry_point", scored.maker), scored.args]
    objects, own = digest_of(code)
    is_objects = own or versions or PYTHON_OBJECT in str(config_settings(plan) | {"demos": ""})

    modules = [*own, *(spec.module for spec in specs)]
    if isinstance(env.given, str) and ":" in env.given and ".py:" not in env.given:
        modules.append(env.given.rpartition(":")[0])
    files = {Path(path).name: text_of(sys.modules[m]) for m in modules if (path := path_of(m))}
    modules += [name for text in files.values() for name in imports_of(text)]
    files |= own_modules(
        modules,
        {package_of(spec.module) for spec in specs if isinstance(spec.factory, str)}
        | {"pgzoo_plugins"},
    )
    return {
        "pgzoo": _core(),
        OBJECTS: objects if is_objects else "",
        ENVIRONMENT: digest_of([maker, env.args])[0] if callable(env.given) else "",
        **{name: _digest(files[name]) for name in sorted(files)},
        **data_read_by(plan),
        **_sources(plan),
    }


def data_read_by(plan: Plan) -> Loaded:
    """The files and folders that an argument of the environment, or an option, names."""
    held_out = {f"eval {name}": value for name, value in plan.task.get("eval_env_args", {}).items()}
    arguments = plan.env.args | held_out
    settings = {**plan.options, **arguments}
    own = {o.name for part in plan.parts.values() for o in part.options if not o.choices}
    found = {}
    for name, value in settings.items():
        is_read = (name in own or name in arguments) and not _WRITTEN.search(name)
        if is_read and (digests := [_of_file(path, most) for path, most in _files_in(value)]):
            found[_DATA + name] = _digest("".join(digests).encode())
    return found


def differences(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """The names of what has changed, as particular as they can be."""
    changed = [name for name in then if name in now and then[name] != now[name]]
    return [name for name in changed if name not in (OBJECTS, ENVIRONMENT)] or changed[:1]


def _sources(plan: Plan) -> Loaded:
    """What a new run starts from. Of a run's folder, only the latest checkpoint matters."""
    found = {}
    for name, source in vars(plan.start).items() if plan.start else ():
        if isinstance(source, Path):
            latest = source / "checkpoints" / "latest.npz"
            files = _files_in(latest if latest.exists() else source)
            found[f"the source of --{name}"] = _digest(str([_of_file(*f) for f in files]).encode())
        elif source is not None:
            found[f"the source of --{name}"] = digest_of(source)[0]
    return found


def _files_in(value: object) -> Iterator[tuple[Path, int]]:
    """Each with how many of its blocks to read."""
    if isinstance(value, list | tuple):
        yield from (found for item in value[:_MOST_FILES] for found in _files_in(item))
    elif isinstance(value, str | Path) and os.path.exists(value):  # noqa: PTH110 (Path's may raise)
        path = Path(value).resolve()
        if path.is_file():
            yield path, _MOST_BLOCKS
        elif not Path.cwd().is_relative_to(path):  # or it would hold the runs themselves
            inside = (each for each in path.rglob("*") if each.is_file())
            yield from ((each, 4) for each in sorted(islice(inside, _MOST_FILES)))


def _of_file(path: Path, most_blocks: int) -> str:
    """Of a larger file, its size and blocks from all over it."""
    digest = hashlib.sha256()
    with suppress(OSError), path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        for start in range(0, size, max(_BLOCK, -(-size // most_blocks))):
            file.seek(start)
            digest.update(file.read(_BLOCK))
        digest.update(str(size).encode())
    return digest.hexdigest()


@cache
def _core() -> str:
    """The folders of pgzoo that decide what is learned."""
    top = Path(__file__).parents[1]
    files = sorted(
        each
        for name in ("parts", "envs", "learning", "training")
        for each in (top / name).glob("*.py")
    )
    return _digest(version("pgzoo").encode() + b"".join(each.read_bytes() for each in files))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:12]
