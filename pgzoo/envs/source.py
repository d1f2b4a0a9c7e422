"""Where environments come from: an id, `module:Id`, `file.py:Class` or a factory."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pgzoo.base.errors import Refused, blame
from pgzoo.base.specs import PartSpec
from pgzoo.envs.arguments import read_arguments, split_arguments
from pgzoo.envs.family import EnvFamily, VectorForm
from pgzoo.envs.lookup import find_maker, find_wrapper
from pgzoo.envs.resetting import observation_of, refuse_old_api, reset_with_seed
from pgzoo.envs.wrappers import Env, close_quietly, has_wrapper
from pgzoo.parts.actions import ActionLayout
from pgzoo.parts.masks import find_mask_source
from pgzoo.parts.observations import needs_float64
from pgzoo.parts.spaces import Spaces

Named = str | Callable[..., Any]


@dataclass(frozen=True)
class EnvSource:
    """An environment as the user gave it. Only `resolved` imports anything that it names."""

    given: Named
    args: dict[str, Any]
    given_wrappers: tuple[Named, ...]
    maker: EnvSpec | Callable[..., Env] | None = None
    wrappers: tuple[Callable[[Env], Env], ...] = ()
    family: PartSpec | None = None

    @classmethod
    def parse(
        cls, env: object, arg_layers: Iterable[Any], wrappers: Sequence[Named]
    ) -> "EnvSource":
        if isinstance(env, gym.Env | gym.vector.VectorEnv):
            raise Refused(
                "Pass a function that makes one new environment, not an instance: training and "
                "evaluation need their own. For example env=lambda: gym.make(...)."
            )
        args = {key: value for layer in arg_layers for key, value in split_arguments(layer).items()}
        return cls(env if callable(env) else str(env).strip(), args, tuple(wrappers))

    @property
    def name(self) -> str:
        if isinstance(self.given, str):
            file, colon, attribute = self.given.rpartition(":")
            return f"{Path(file).name}{colon}{attribute}"
        maker = getattr(self.given, "func", self.given)  # through a functools.partial
        return getattr(maker, "__name__", type(maker).__name__)

    @property
    def vector_form(self) -> VectorForm | None:
        return self._family().vector_form(self.maker) if isinstance(self.maker, EnvSpec) else None

    def resolved(self, families: Sequence[PartSpec] = ()) -> "EnvSource":
        with blame(Refused, f"Could not load the environment '{self.name}'"):
            given = self.given
            maker, family = find_maker(given, families) if isinstance(given, str) else (given, None)
            wrappers = [find_wrapper(w) if isinstance(w, str) else w for w in self.given_wrappers]
        if isinstance(given, str) and isinstance(maker, EnvSpec) and ":" not in given:
            given = maker.id
        spec = maker if isinstance(maker, EnvSpec) else None
        args = read_arguments(
            self.args, spec.entry_point if spec else maker, spec.kwargs if spec else {}
        )
        return replace(
            self, given=given, args=args, maker=maker, wrappers=tuple(wrappers), family=family
        )

    def make(self, cap: int | None = None) -> Env:
        """A new environment. `cap` is the time limit to add if it registers none."""
        assert self.maker is not None, "call resolved() first"
        args = self.args
        with blame(Refused, f"Could not make the environment '{self.name}'"):
            env = (
                self._family().make(self.maker, **args)
                if isinstance(self.maker, EnvSpec)
                else self.maker(**args)
            )
            try:
                refuse_old_api(env, self.name)
                for wrapper in self.wrappers:
                    env = wrapper(env)
            except BaseException:
                close_quietly(env)
                raise
        if not isinstance(env, gym.Env):
            raise Refused(f"'{self.name}' gave a {type(env).__name__}, not a gymnasium.Env.")
        return env if cap is None or has_wrapper(env, gym.wrappers.TimeLimit) else _Capped(env, cap)

    def read_spaces(self, masks: bool = True, exact: bool = True) -> Spaces:
        """With `exact`, observations that need float64 get it."""
        env = self.make()
        try:
            return self._spaces_of(env, masks, exact)
        finally:
            close_quietly(env)

    def _family(self) -> EnvFamily:
        family: EnvFamily = self.family.load()() if self.family else EnvFamily()
        return family

    def _spaces_of(self, env: Env, masks: bool, exact: bool) -> Spaces:
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), gym.Space):
                raise Refused(f"The environment '{self.name}' must set {name} to a space.")
        for wrapper in (gym.wrappers.NormalizeObservation, gym.wrappers.NormalizeReward):
            if has_wrapper(env, wrapper):
                raise Refused(
                    f"Remove {wrapper.__name__} from '{self.name}'. Evaluation and the saved agent "
                    "would lack its statistics, and pgzoo scales observations and rewards itself."
                )
        maskable = masks and ActionLayout(env.action_space).counts
        observation, info = None, {}
        with suppress(Exception):  # the run's own first reset reports it, with the cause
            result = reset_with_seed(env, 0)
            observation, info = observation_of(result), result[1]
        source = find_mask_source(env, info) if maskable else ""
        wide = exact and needs_float64(env.observation_space, observation)
        return Spaces(env.observation_space, env.action_space, source, wide)


class _Capped(gym.Wrapper[Any, Any, Any, Any]):
    """Like `TimeLimit`, which would pass `options` to environments that take none."""

    def __init__(self, env: Env, cap: int) -> None:
        super().__init__(env)
        self.cap = self.left = cap

    def reset(self, **arguments: Any) -> Any:
        self.left = self.cap
        return self.env.reset(**arguments)

    def state_dict(self) -> dict[str, Any]:
        return {"left": self.left}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.left = state["left"]

    def step(self, action: Any) -> Any:
        self.left -= 1
        result = self.env.step(action)
        return result if self.left else (*result[:3], True, *result[4:])
