"""Where environments come from: an id, `module:Id`, `file.py:Class` or a factory."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from pgzoo.base.errors import Refused, blame
from pgzoo.base.specs import PartSpec
from pgzoo.envs.arguments import read_arguments, split_arguments
from pgzoo.envs.family import EnvFamily, VectorForm
from pgzoo.envs.forms import Form, form_of, takes_a_count
from pgzoo.envs.lookup import find_maker, find_wrapper, only_vector, vector_twin
from pgzoo.envs.resetting import refuse_old_api
from pgzoo.envs.tensor_env import TensorEnv
from pgzoo.envs.wrappers import Env, close_quietly, has_wrapper

Named = str | Callable[..., Any]

# Gymnasium 1.4's Acrobot sets this off under numpy 2.6, and a user can do nothing about it.
warnings.filterwarnings("ignore", "np.append converted", FutureWarning, "gymnasium")


@dataclass(frozen=True)
class EnvSource:
    """An environment as the user gave it. Only `resolved` imports anything that it names."""

    given: Named
    args: dict[str, Any]
    given_wrappers: tuple[Named, ...]
    maker: EnvSpec | Callable[..., Env] | None = None
    wrappers: tuple[Callable[[Env], Env], ...] = ()
    family: PartSpec | None = None
    hidden: tuple[str, ...] = ()
    """Keys that are left out of the observation."""
    tracked: tuple[str, ...] = ()
    """Keys of `info` that are summed over each episode."""
    # What `inspected` finds:
    form: Form = Form.SINGLE
    agents: int = 1
    fixed_count: int = 0
    """The copies of a vector environment that takes no `num_envs`."""
    on_gpu: bool = False
    time_limit: int | None = None
    renders: bool = False

    @classmethod
    def parse(cls, env: object, arg_layers: Iterable[Any], wrappers: Sequence[Named]) -> EnvSource:
        if isinstance(env, gym.Env | gym.vector.VectorEnv | TensorEnv):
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

    @property
    def takes_a_count(self) -> bool:
        maker = self.maker
        is_vector = isinstance(maker, EnvSpec) and maker.entry_point is None
        return "num_envs" not in self.args and (is_vector or takes_a_count(maker))

    def as_vector(self) -> EnvSource:
        """The same id, made by its `vector_entry_point`."""
        assert isinstance(self.maker, EnvSpec)
        return replace(self, maker=only_vector(self.maker))

    def with_wrappers(self, more: Sequence[Named]) -> EnvSource:
        with blame(Refused, f"Could not load the environment '{self.name}'"):
            found = [find_wrapper(each) if isinstance(each, str) else each for each in more]
        return replace(self, wrappers=(*self.wrappers, *found))

    def resolved(self, families: Sequence[PartSpec] = ()) -> EnvSource:
        with blame(Refused, f"Could not load the environment '{self.name}'"):
            given = self.given
            maker, family = find_maker(given, families) if isinstance(given, str) else (given, None)
        if isinstance(given, str) and isinstance(maker, EnvSpec) and ":" not in given:
            given = maker.id
        spec = maker if isinstance(maker, EnvSpec) else None
        args = read_arguments(
            self.args,
            (spec.entry_point or spec.vector_entry_point) if spec else maker,
            spec.kwargs if spec else {},
        )
        found = replace(self, given=given, args=args, maker=maker, wrappers=(), family=family)
        return found.with_wrappers(self.given_wrappers)

    def build(self, count: int = 1) -> Any:
        """A new environment of any form. A vector one has `count` copies, if it can be told."""
        maker = self.maker
        assert maker is not None, "call resolved() first"
        args: dict[str, Any] = self.args | ({"num_envs": count} if self.takes_a_count else {})
        with blame(Refused, f"Could not make the environment '{self.name}'"):
            if not isinstance(maker, EnvSpec):
                env: Any = maker(**args)
            elif maker.entry_point is None:
                with warnings.catch_warnings(action="ignore"):  # of a mode, which pgzoo checks
                    env = gym.make_vec(maker, **args)
            else:
                env = self._family().make(maker, **args)
            try:
                return self._wrapped(env)
            except BaseException:
                close_quietly(env)
                raise

    def make(self, cap: int | None = None) -> Env:
        """A new single environment. `cap` is the time limit to add if it registers none."""
        env: Env = self.build()
        if not isinstance(env, gym.Env):
            raise Refused(f"'{self.name}' gave a {type(env).__name__}, not a gymnasium.Env.")
        return env if cap is None or has_wrapper(env, gym.wrappers.TimeLimit) else _Capped(env, cap)

    def _wrapped(self, env: Any) -> Any:
        form = form_of(env, self.name)
        if form == Form.SINGLE:
            refuse_old_api(env, self.name)
            if not isinstance(env, gym.Env):
                raise Refused(f"'{self.name}' gave a {type(env).__name__}, not a gymnasium.Env.")
        if form == Form.TENSOR and self.wrappers:
            from pgzoo.envs.one_copy import OneCopy  # it needs torch

            limit, env = env.max_episode_steps, OneCopy(env)
            env = gym.wrappers.TimeLimit(env, limit) if limit else env
        for wrapper in self.wrappers:
            env = (vector_twin(wrapper) if form == Form.VECTOR else wrapper)(env)
        return env

    def _family(self) -> EnvFamily:
        family: EnvFamily = self.family.load()() if self.family else EnvFamily()
        return family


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
