"""What a pickled plan names but does not hold, and so needs from the machine that trains it."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING

from pgzoo.base.bytecode import imports_in
from pgzoo.discovery.user_files import Code, path_of

if TYPE_CHECKING:
    from pgzoo.planning.plan import Plan

_OF_A_SOURCE = ("run.json", "config.toml", "checkpoints/latest.npz", "data/*")


@dataclass(frozen=True)
class Needs:
    files: frozenset[str]
    """The Python files that the user named."""
    modules: frozenset[str]
    """Top-level names, like `imports`."""
    imports: frozenset[str]
    """What a script's functions may import when they are called."""
    data: frozenset[str]
    """Settings that are paths of files below the working folder."""
    plugins: frozenset[tuple[str, str]]
    """Each installed plugin's package, and its top-level module."""

    @classmethod
    def of(cls, plan: Plan, met: list[Code]) -> Needs:
        """`met` is the code in its pickle."""
        specs = [*plan.parts.values(), *plan.loggers, *filter(None, [plan.native_env])]
        names = {spec.module for spec in specs}
        names |= {str(c.__name__ if isinstance(c, ModuleType) else c.__module__) for c in met}
        folders = (
            [each for each in vars(plan.start).values() if isinstance(each, Path)]
            if plan.start
            else []
        )
        sources = [
            file for folder in folders for name in _OF_A_SOURCE for file in folder.glob(name)
        ]
        in_script = [
            item.__code__
            for item in met
            if isinstance(item, FunctionType) and item.__module__ == "__main__"
        ]
        return cls(
            frozenset(filter(None, map(path_of, names))),
            frozenset(_top(name) for name in names if not path_of(name)),
            frozenset(_top(name) for code in in_script for name in imports_in(code)),
            frozenset(
                _data_files(
                    [
                        *plan.for_scoring().env.args.values(),
                        *plan.env.args.values(),
                        *plan.options.values(),
                        *sources,
                    ]
                )
            ),
            frozenset((p.package, _top(p.origin)) for p in plan.plugins if p.package),
        )


def _top(name: str) -> str:
    return name.partition(":")[0].partition(".")[0].strip()


def _data_files(values: Iterable[object]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str | Path) and os.path.isfile(value):  # noqa: PTH113 (Path's may raise)
            path = Path(value)
            if not path.anchor and ".." not in path.parts:
                yield path.as_posix()
