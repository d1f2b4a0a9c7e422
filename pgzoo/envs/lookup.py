"""Finds what a name stands for: an id, `module:Id`, `file.py:Class` or a wrapper."""

import importlib
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from types import ModuleType
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, get_env_id, load_env_creator

from pgzoo.base.errors import Refused
from pgzoo.base.names import dashed, suggest
from pgzoo.base.signatures import signature_of
from pgzoo.base.specs import PartSpec
from pgzoo.discovery.user_files import load_file
from pgzoo.envs.arguments import read_call
from pgzoo.envs.wrappers import Env

_INSTALLS = {
    # It has no wheel, and an isolated build would not find this SWIG.
    "box2d": "pip install swig setuptools && pip install --no-build-isolation box2d-py",
    "mujoco": "pip install 'gymnasium[mujoco]'",
}


def find_maker(
    text: str, families: Sequence[PartSpec]
) -> tuple[EnvSpec | Callable[..., Env], PartSpec | None]:
    """The registered spec, class or function, and the family that makes it, if one does."""
    if text.endswith(".py"):
        raise Refused(f"Name the class or factory in the file too: --env {text}:MyEnv.")
    place, _, name = text.rpartition(":")
    members = vars(_import(place)) if place else {}
    if callable(member := members.get(name)):
        return member, None
    for family in families:
        if family.covers(name):
            family.load()().register()
        elif name not in gym.registry:
            with suppress(Refused):
                family.load()().register()
    ids = {dashed(key): spec for key, spec in gym.registry.items()}
    by_version = sorted(gym.registry.values(), key=lambda spec: spec.version or 0)
    latest = {dashed(get_env_id(spec.namespace, spec.name, None)): spec for spec in by_version}
    spec = gym.registry.get(name) or ids.get(dashed(name)) or latest.get(dashed(name))
    if spec is None:
        known = [*gym.registry, *(key for key, value in members.items() if callable(value))]
        hint = suggest(name, known) or " Give a Gymnasium id, module:Id or file.py:Class."
        raise Refused(f"Unknown environment '{text}'.{hint}")
    # pgzoo checks what environments return, so Gymnasium's checking wrappers only cost time.
    spec = replace(spec, disable_env_checker=True, order_enforce=False)
    for family in reversed(families):
        if family.covers(spec.id, str(spec.entry_point)) and family.load()().owns(spec):
            return spec, family
    if spec.entry_point is None:
        return only_vector(spec), None
    return replace(spec, entry_point=_creator(spec, spec.entry_point)), None


def find_wrapper(text: str) -> Any:
    """`Name`, `module:Name` or `file.py:Name`, perhaps with literal arguments in brackets."""
    called = re.fullmatch(r"((?:.+?\.py:|[\w.]+:)?\w+) *(\(.*)", text.strip(), re.DOTALL)
    place, _, name = (called[1] if called else text).rpartition(":")
    members = vars(_import(place or "gymnasium.wrappers"))
    if name not in members:
        hint = suggest(name, members) or " Give a Gymnasium wrapper, module:Name or file.py:Name."
        raise Refused(f"Unknown wrapper '{text}'.{hint}")
    arguments, keywords = read_call(called[2], text) if called else ([], {})
    try:
        with suppress(ValueError):  # it has no signature
            signature_of(members[name]).bind(None, *arguments, **keywords)
    except TypeError as error:
        raise Refused(
            f"Cannot call the wrapper '{text}': {error}. Give arguments as '{name}(key=value)'."
        ) from None
    return WithArguments(members[name], arguments, keywords) if called else members[name]


class WithArguments(NamedTuple):
    wrapper: Any
    arguments: Sequence[Any]
    keywords: Mapping[str, Any]

    def __call__(self, env: Any) -> Any:
        return self.wrapper(env, *self.arguments, **self.keywords)


def find_function(text: str) -> Callable[..., Any]:
    place, _, name = text.rpartition(":")
    members = vars(_import(place))
    if not callable(found := members.get(name)):
        raise Refused(f"'{place}' has no function '{name}'.{suggest(name, members)}")
    return found  # type: ignore[no-any-return]


def only_vector(spec: EnvSpec) -> EnvSpec:
    creator = _creator(spec, spec.vector_entry_point)
    return replace(spec, entry_point=None, vector_entry_point=creator)


def vector_twin(wrapper: Any) -> Any:
    """Gymnasium has most of its wrappers for vector environments too, under the same names."""
    if isinstance(wrapper, WithArguments):
        return wrapper._replace(wrapper=vector_twin(wrapper.wrapper))
    is_gymnasiums = getattr(wrapper, "__module__", "").startswith("gymnasium.")
    return getattr(gym.wrappers.vector, wrapper.__name__, wrapper) if is_gymnasiums else wrapper


def _import(place: str) -> ModuleType:
    return load_file(place) if place.endswith(".py") else importlib.import_module(place)


def _creator(spec: EnvSpec, entry: Any) -> Any:
    """The entry point as an object, which a worker gets even if a script registered it."""
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return load_env_creator(entry) if isinstance(entry, str) else entry
    except gym.error.DependencyNotInstalled as error:
        fixes = (f"Run: {each}" for name, each in _INSTALLS.items() if f".{name}" in str(entry))
        fix = next(fixes, str(error))
        raise Refused(f"{spec.id} needs a package that is not installed. {fix}") from error
