"""Where environments come from: an id, `module:Id`, `file.py:Class` or a factory."""

import ast
import importlib
import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, get_env_id, load_env_creator

from pgzoo.envs import atari
from pgzoo.envs.actions import ActionLayout
from pgzoo.envs.masks import find_mask_source
from pgzoo.envs.spaces import Spaces
from pgzoo.errors import Refused, blame
from pgzoo.names import dashed, suggest
from pgzoo.planning.config import PYTHON_OBJECT
from pgzoo.user_files import load_file

Env = gym.Env[Any, Any]
Named = str | Callable[..., Any]

_EXTRAS = ("box2d", "mujoco")


@dataclass(frozen=True)
class EnvSource:
    """An environment as the user gave it. Only `resolved` imports anything that it names."""

    given: Named
    args: dict[str, Any]
    given_wrappers: tuple[Named, ...]
    maker: EnvSpec | Callable[..., Env] | None = None
    wrappers: tuple[Callable[[Env], Env], ...] = ()

    @classmethod
    def parse(
        cls, env: object, arg_layers: Iterable[Any], wrappers: Sequence[Named]
    ) -> "EnvSource":
        if isinstance(env, gym.Env | gym.vector.VectorEnv):
            raise Refused(
                "Pass a function that makes one new environment, not an instance: training and "
                "evaluation need their own. For example env=lambda: gym.make(...)."
            )
        args = {key: value for layer in arg_layers for key, value in _parse_args(layer).items()}
        return cls(env if callable(env) else str(env).strip(), args, tuple(wrappers))

    @property
    def name(self) -> str:
        if isinstance(self.given, str):
            file, colon, attribute = self.given.rpartition(":")
            return f"{Path(file).name}{colon}{attribute}"
        maker = getattr(self.given, "func", self.given)  # through a functools.partial
        return getattr(maker, "__name__", type(maker).__name__)

    def resolved(self) -> "EnvSource":
        if PYTHON_OBJECT in str([self.given, self.args, self.given_wrappers]):
            raise Refused(
                "This environment, or an argument or wrapper of it, was a Python object, which a "
                "file cannot hold. Give it again with --env, --env-arg or --wrapper."
            )
        with blame(Refused, f"Could not load the environment '{self.name}'"):
            given = self.given
            maker = _find_maker(given) if isinstance(given, str) else given
            wrappers = [_find_wrapper(w) if isinstance(w, str) else w for w in self.given_wrappers]
        if isinstance(given, str) and isinstance(maker, EnvSpec) and ":" not in given:
            given = maker.id
        if isinstance(maker, EnvSpec) and atari.is_game(maker):
            maker = partial(atari.make_game, maker)
        return replace(self, given=given, maker=maker, wrappers=tuple(wrappers))

    def make(self, cap: int | None = None) -> Env:
        """A new environment. `cap` is the time limit to add if it registers none."""
        assert self.maker is not None, "call resolved() first"
        args = self.args
        with blame(Refused, f"Could not make the environment '{self.name}'"):
            env = (
                gym.make(self.maker, **args)
                if isinstance(self.maker, EnvSpec)
                else self.maker(**args)
            )
            for wrapper in self.wrappers:
                env = wrapper(env)
        if not isinstance(env, gym.Env):
            raise Refused(f"'{self.name}' gave a {type(env).__name__}, not a gymnasium.Env.")
        return (
            env if cap is None or _has_wrapper(env, gym.wrappers.TimeLimit) else _Capped(env, cap)
        )

    def read_spaces(self, masks: bool = True) -> Spaces:
        env = self.make()
        try:
            return self._spaces_of(env, masks)
        finally:
            close_quietly(env)

    def _spaces_of(self, env: Env, masks: bool) -> Spaces:
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), gym.Space):
                raise Refused(f"The environment '{self.name}' must set {name} to a space.")
        for wrapper in (gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward):
            if _has_wrapper(env, wrapper):
                raise Refused(
                    f"Remove {wrapper.__name__} from '{self.name}'. Evaluation and the saved agent "
                    "would lack its statistics, and pgzoo scales observations and rewards itself."
                )
        maskable = masks and ActionLayout(env.action_space).counts
        source = find_mask_source(env) if maskable else ""
        return Spaces(env.observation_space, env.action_space, source)


class _Capped(gym.Wrapper[Any, Any, Any, Any]):
    """Like `TimeLimit`, which would pass `options` to environments that take none."""

    def __init__(self, env: Env, cap: int) -> None:
        super().__init__(env)
        self.cap = self.left = cap

    def reset(self, **arguments: Any) -> Any:
        self.left = self.cap
        return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        self.left -= 1
        result = self.env.step(action)
        return result if self.left else (*result[:3], True, *result[4:])


def _parse_args(args: Any) -> dict[str, Any]:
    """A mapping as it is, or `KEY=VALUE` texts whose values are literals or plain text."""
    if isinstance(args, Mapping):
        return dict(args)
    parsed = {}
    for item in args if isinstance(args, list | tuple) else [args]:
        key, equals, text = (piece.strip() for piece in str(item).partition("="))
        if not equals or not key:
            raise Refused(f"--env-arg takes KEY=VALUE, not '{item}'.")
        parsed[key] = _parse_value(text)
    return parsed


def _parse_value(text: str) -> Any:
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            return read(text)
    return text


def _import(place: str) -> ModuleType:
    return load_file(place) if place.endswith(".py") else importlib.import_module(place)


def _find_maker(text: str) -> EnvSpec | Callable[..., Env]:
    if text.endswith(".py"):
        raise Refused(f"Name the class or factory in the file too: --env {text}:MyEnv.")
    place, _, name = text.rpartition(":")
    members = vars(_import(place)) if place else {}
    if callable(member := members.get(name)):
        maker: Callable[..., Env] = member
        return maker
    atari.register_games_for(name)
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
    return spec if atari.is_game(spec) else replace(spec, entry_point=_creator(spec))


def _creator(spec: EnvSpec) -> Any:
    """The entry point as an object, which a worker gets even if a script registered it."""
    entry = spec.entry_point
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            return load_env_creator(entry) if isinstance(entry, str) else entry
    except gym.error.DependencyNotInstalled as error:
        extra = next((extra for extra in _EXTRAS if f".{extra}" in str(entry)), None)
        fix = f"Run: pip install 'gymnasium[{extra}]'" if extra else str(error)
        raise Refused(f"{spec.id} needs a package that is not installed. {fix}") from error


def _find_wrapper(text: str) -> Any:
    place, _, name = text.rpartition(":")
    members = vars(_import(place or "gymnasium.wrappers"))
    if name not in members:
        hint = suggest(name, members) or " Give a Gymnasium wrapper, module:Name or file.py:Name."
        raise Refused(f"Unknown wrapper '{text}'.{hint}")
    return members[name]


def _has_wrapper(env: Env, kind: type) -> bool:
    while isinstance(env, gym.Wrapper) and not isinstance(env, kind):
        env = env.env
    return isinstance(env, kind)


def close_quietly(env: Env) -> None:
    """Many environments cannot close before their first reset, and no result depends on it."""
    with suppress(Exception):
        env.close()
