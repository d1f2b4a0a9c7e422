"""The versions that must be the same on a worker, and how a worker's differ."""

import platform
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata

from pgzoo.studies.execution.needs import Needs

Versions = dict[str, str]

CORE = ("pgzoo", "torch", "gymnasium", "numpy")
# Gymnasium's environments only wrap these, so a plan does not name them.
_SIMULATORS = ("mujoco", "ale_py", "Box2D")
_PYTHON = "Python"


def required_by(needs: Needs) -> Versions:
    plugins = dict(needs.plugins)
    modules = {*needs.modules, *(name for name in _SIMULATORS if name in sys.modules)}
    modules -= {*CORE, *plugins.values(), *sys.stdlib_module_names, "__main__", "cloudpickle"}
    others = [package for module in modules for package in _packages().get(module, [])]
    return _installed([_PYTHON, *CORE, *plugins, *others])


def differences(required: Versions) -> str:
    """Called on a worker. Empty if there are none."""
    return ", ".join(
        f"{name} is {version} there and {required[name]} here"
        for name, version in _installed(required).items()
        if version != required[name]
    )


def complaint(worker: str, found: str) -> str:
    return f"{worker} has other packages than this machine: {found}. Install the same on both."


def _installed(names: Iterable[str]) -> Versions:
    return {name: _version(name) for name in names}


def _version(name: str) -> str:
    if name == _PYTHON:  # bytecode and pickles stay the same between its patch releases
        return ".".join(platform.python_version_tuple()[:2])
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "missing"


_packages = cache(metadata.packages_distributions)
