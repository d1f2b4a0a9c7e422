"""What plugins declare: light descriptions that can be listed and checked without torch."""

import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from pgzoo.base.options import Option

# Each kind of part with its plural, which names its hook. Recipes show their parts in this order.
KINDS = {
    "policy": "policies",
    "advantage": "advantages",
    "updater": "updaters",
    "target-sync": "target-syncs",
    "baseline": "baselines",
    "critic": "critics",
    "explorer": "explorers",
    "feed": "feeds",
    "runner": "runners",
    "network": "networks",
    "optimizer": "optimizers",
    "schedule": "schedules",
    "reward": "rewards",
}

# Loggers, and what supplies environments, are declared like parts, but are no part of a mix.
ALL_KINDS = {
    "algorithm": "algorithms",
    **KINDS,
    "logger": "loggers",
    "vector-env": "vector-envs",
    "env-family": "env-families",
}

# Every run has these. Another kind takes part only when a chosen part `uses` it.
ESSENTIAL_KINDS = (
    "policy",
    "updater",
    "explorer",
    "feed",
    "runner",
    "network",
    "optimizer",
    "schedule",
)


@dataclass(frozen=True)
class PartSpec:
    """One part.

    `factory` is a class or a function, or `"module:name"` to put off importing it until a run
    needs it. A class is built with the options and services that its parameters name. A function
    is the part itself, and its keyword-only parameters are filled in the same way.
    """

    name: str
    summary: str
    factory: str | Callable[..., Any]
    _: KW_ONLY
    options: Sequence[Option] = ()
    provides: Collection[str] = ()
    requires: Collection[str] = ()
    uses: Collection[str] = ()
    """The kinds of part that this one calls, beyond those that every run has."""
    ignores: Collection[str] = ()
    """Options of every run that have no effect with this part, and so are refused."""
    reference: str = ""
    default: bool = False
    """Chosen, if it fits the environment, when neither user nor recipe names one of its kind."""
    processes: str = ""
    """Of a runner: the name of its option that counts its processes."""
    ids: Collection[str] = ()
    """Of an env-family: patterns such as `ALE/*`, which an id or its entry point must fit."""
    kind: str = field(default="", repr=False)
    """Filled in by the registry, like `plugin`."""
    plugin: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        for name in ("options", "provides", "requires", "uses", "ignores", "ids"):
            value = getattr(self, name)
            object.__setattr__(
                self, name, (value,) if isinstance(value, str | Option) else (*value,)
            )
        if not all(isinstance(option, Option) for option in self.options):
            raise TypeError(f"the options of '{self.name}' must be pgzoo.Option objects")
        if unknown := set(self.uses) - set(KINDS):
            raise ValueError(
                f"'{self.name}' uses '{unknown.pop()}', but the kinds are {', '.join(KINDS)}"
            )

    def __str__(self) -> str:
        return f"{self.kind} '{self.name}'"

    @property
    def full_name(self) -> str:
        return f"{self} of the plugin '{self.plugin}'"

    @property
    def module(self) -> str:
        factory = self.factory
        return factory.partition(":")[0] if isinstance(factory, str) else factory.__module__

    def covers(self, *names: str) -> bool:
        return any(fnmatchcase(name.lower(), each.lower()) for name in names for each in self.ids)

    def load(self) -> Callable[..., Any]:
        factory = self.factory
        loaded: Callable[..., Any] = (
            pkgutil.resolve_name(factory) if isinstance(factory, str) else factory
        )
        return loaded


@dataclass(frozen=True)
class TaskFacts:
    """What a recipe's defaults may follow from."""

    tags: Collection[str]
    """Of the spaces."""
    time_limit: int | None
    steps: int
    most_entropy: float | None
    """Of a discrete action, in nats. With a mask it is not known."""
    chosen: Collection[str]
    """The kinds of part that the user has named."""
    is_warm: bool
    """Whether the run starts from `--init` or `--demos`."""


@dataclass(frozen=True)
class Recipe:
    """An algorithm: a named choice of parts (kind → name), with its own defaults for options."""

    name: str
    summary: str
    parts: Mapping[str, str]
    _: KW_ONLY
    options: Mapping[str, Any] = field(default_factory=dict)
    for_task: Callable[[TaskFacts], Mapping[str, Any]] | None = None
    """The defaults that follow from the task. They win over `options`."""
    best_for: Mapping[str, str] = field(default_factory=dict)
    """By tag of the spaces: why it is the one to train when no algorithm is named."""
    for_more_envs: Callable[[Mapping[str, Any], float], Mapping[str, Any]] | None = None
    """The defaults that change, given the options and how many times its usual `envs` a run has."""
    reference: str = ""
    kind: str = field(default="algorithm", repr=False)
    plugin: str = field(default="", repr=False)
