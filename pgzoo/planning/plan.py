"""All that decides a run: its parts, its options and its environment."""

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from types import FrameType
from typing import Any

from pgzoo.base.errors import is_built_in, is_installed, package_of
from pgzoo.base.specs import KINDS, PartSpec
from pgzoo.discovery.registry import Plugin
from pgzoo.envs.forms import Form
from pgzoo.envs.source import EnvSource
from pgzoo.parts.spaces import Spaces


class Options(dict[str, Any]):
    """Read-only. Unlike a `MappingProxyType`, it pickles."""

    never_changes = True  # so a recorded step need not watch it

    def _refuse(self, *_: object, **__: object) -> Any:
        raise TypeError("a plan does not change; plan.with_options makes another")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return Options, (dict(self),)


@dataclass(frozen=True)
class Start:
    init: Path | None = None
    demos: Callable[[Any], Any] | Path | str | None = None
    """A function, a run's or a dataset's folder, or a dataset's id."""


@dataclass(frozen=True)
class Plan:
    """All that decides a run's result. Workers receive it pickled."""

    algo: str
    parts: dict[str, PartSpec]
    loggers: list[PartSpec]
    options: Options
    env: EnvSource
    native_env: PartSpec | None
    spaces: Spaces
    preset: str
    """The preset that was applied, in words."""
    plugins: list[Plugin]
    """Those that supply the recipe or a part, without their entries."""
    notes: tuple[str, ...] = ()
    """What the user should know of the choices that were made."""
    exclusive: bool = False
    """Whether only one instance of the environment may exist at a time."""
    derived: frozenset[str] = frozenset()
    """The options that the user left open."""
    eval_env: EnvSource | None = None
    """Where it is scored, if that is not `env`."""
    task: Mapping[str, Any] = field(default_factory=dict)
    """As they were given: the settings of `planning.task`, and `init` and `demos`."""
    start: Start | None = None
    """What a new run begins from. A stored run has begun, and has none."""

    never_changes = True

    @property
    def is_warm(self) -> bool:
        return "init" in self.task or "demos" in self.task

    def for_scoring(self) -> Plan:
        if self.eval_env is None:
            return self
        processes = self.options["env_processes"] * (self.eval_env.form == Form.SINGLE)
        plan = self.with_options(native_envs=False, env_processes=processes)
        return replace(plan, env=self.eval_env, native_env=None, eval_env=None)

    def with_options(self, **changes: Any) -> Plan:
        return replace(self, options=Options(self.options | changes))

    @property
    def is_native(self) -> bool:
        """Whether it runs as native code wherever it can."""
        return bool(self.options["trace"] and self.options["compile"] != "off")

    @property
    def processes(self) -> int:
        """How many training loops the runner starts."""
        count: int = self.options.get(self.parts["runner"].processes, 1)
        return count

    def provides(self, tag: str) -> bool:
        return any(tag in part.provides for part in self.parts.values())

    def culprit(self, error: BaseException) -> PartSpec | None:
        """The part in whose own code an error arose, if that can be told.

        An author's code is blamed before a built-in part, even one that it called wrongly.
        """
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][::-1]
        authors = {plugin.name for plugin in self.plugins if plugin.package != "pgzoo"}
        theirs = [part for part in self.parts.values() if part.plugin in authors]
        for suspects, frame in product((theirs, [*self.parts.values()]), frames):
            parts = [p for p in suspects if p.module == frame.f_globals.get("__name__")]
            owner = frame.f_code.co_qualname.partition(".")[0]
            named = [p for p in parts if getattr(p.load(), "__name__", None) == owner]
            if named or len({part.name for part in parts}) == 1:
                return (named or parts)[0]
            if suspects is theirs and frame is frames[-1] and (near := _nearest(theirs, frames)):
                return near
        return None

    @property
    def rewards(self) -> list[str]:
        """The keys in `parts` of the stacked rewards, in order."""
        return [key for key, part in self.parts.items() if part.kind == "reward"]

    @property
    def part_names(self) -> dict[str, str]:
        names = {kind: part.name for kind, part in self.parts.items() if kind in KINDS}
        stack = "+".join(self.parts[key].name for key in self.rewards)
        return names | ({"reward": stack} if stack else {})


def _nearest(parts: list[PartSpec], frames: list[FrameType]) -> PartSpec | None:
    """Of an error in a helper, or in a module that a part built: the part from nearest its file."""
    for frame in (frame for frame in frames if not is_built_in(frame.f_globals.get("__name__"))):
        module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
        near = [p for p in parts if p.module == module]
        near = near or [p for p in parts if package_of(p.module) == package_of(module)]
        if near := near or ([] if is_installed(file) else parts):
            # Of a file's several parts, the one that builds modules for others to call.
            return max(near, key=lambda part: part.kind == "network")
    return None
