"""`pgzoo.register`: declares a part where it is defined, in a script, a notebook or a plugin."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pgzoo.base.names import dashed, match
from pgzoo.base.specs import ALL_KINDS, PartSpec, Recipe

_MARK = "_pgzoo_spec"
_in_script: dict[tuple[str, str], PartSpec | Recipe] = {}


def register[Factory: Callable[..., Any]](
    kind: str, name: str, **declaration: Any
) -> Callable[[Factory], Factory]:
    """Decorate a class or function to make it the part `name`. Keywords are those of `PartSpec`.

    The summary defaults to the docstring's first line. Registering a name again replaces the
    part, so a notebook's cell can be run twice.
    """
    kind = match(kind, [each for each in ALL_KINDS if each != "algorithm"], "kind")

    def decorate(factory: Factory) -> Factory:
        summary = inspect.cleandoc(factory.__doc__ or name).partition("\n")[0].rstrip(".")
        spec = PartSpec(name, factory=factory, kind=kind, **{"summary": summary, **declaration})
        setattr(factory, _MARK, spec)
        _in_script[kind, dashed(name)] = spec
        return factory

    return decorate


def register_recipe(recipe: Recipe) -> None:
    """Make an algorithm known to this process. Plugins use the hook `pgzoo_recipes` instead."""
    _in_script[recipe.kind, dashed(recipe.name)] = recipe


def registered_in(namespace: object) -> list[PartSpec]:
    members = getattr(namespace, "__dict__", {}).values()
    marked = [m for m in members if inspect.isclass(m) or inspect.isfunction(m)]
    return [vars(member)[_MARK] for member in dict.fromkeys(marked) if _MARK in vars(member)]


def registered_in_script() -> list[PartSpec | Recipe]:
    return list(_in_script.values())


@contextmanager
def loading_plugin() -> Iterator[None]:
    """What a plugin registers while it is imported belongs to it, and not to the script."""
    before = dict(_in_script)
    try:
        yield
    finally:
        _in_script.clear()
        _in_script.update(before)
