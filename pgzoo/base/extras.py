"""Optional dependencies, which are asked for by the name of their extra."""

from importlib.util import find_spec
from pathlib import Path

from pgzoo.base.errors import Refused
from pgzoo.base.shell import quoted

_CLONE = Path(__file__).parents[2]


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise Refused(f"{purpose} needs {' and '.join(missing)}. {_how_to_install(extra)}")


def _how_to_install(extra: str) -> str:
    """By path, since pgzoo is not on PyPI and the name there may be someone else's."""
    if (_CLONE / "plugins" / "pgzoo_plugins").is_dir():
        return f"Run: pip install -e {quoted(f'{_CLONE}[{extra}]')}"
    return f'In your clone of pgzoo, run: pip install ".[{extra}]"'
