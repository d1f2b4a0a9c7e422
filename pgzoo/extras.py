"""Optional dependencies, which are asked for by the name of their extra."""

from importlib.util import find_spec

from pgzoo.errors import Refused


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise Refused(f"{purpose} needs {' and '.join(missing)}. Run: pip install 'pgzoo[{extra}]'")
