"""Collects the user's own files that a run needs: those named, and all that they import."""

from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from pgzoo.base.errors import Refused, blame
from pgzoo.discovery.own_modules import imports_of, is_own
from pgzoo.discovery.user_files import name_of_copy
from pgzoo.studies.execution.needs import Needs
from pgzoo.studies.execution.remote.messages import (
    MODULES,
    NAMED_FILES,
    WORKING_FOLDER,
    Files,
    files_in,
)
from pgzoo.studies.execution.remote.versions import CORE

MOST_MIB = 8  # it goes with every run


def collect_user_code(needs: Needs) -> Files:
    paths = {f"{NAMED_FILES}/{name_of_copy(file)}": Path(file) for file in needs.files}
    paths |= {f"{WORKING_FOLDER}/{name}": Path(name) for name in needs.data}
    modules = {*needs.modules, *needs.imports}
    # Workers install these, even if this machine has them as editable folders.
    seen = {*CORE, *(module for _, module in needs.plugins), "pgzoo_plugins", "__main__"}
    files: Files = {}
    room = MOST_MIB * 2**20
    with blame(Refused, "Could not read a file that the workers need"):
        while paths or modules - seen:
            for module in modules - seen:
                paths |= {f"{MODULES}/{name}": path for name, path in _own_files(module)}
            seen |= modules
            for name, path in paths.items():
                if (room := room - path.stat().st_size) < 0:
                    raise Refused(
                        f"With '{path}', the files to send with each run exceed {MOST_MIB} MiB. "
                        "Install large packages on every machine, not as editable, and give large "
                        "data by a full path that the workers have."
                    )
                files[name] = path.read_bytes()
                imported = imports_of(files[name]) if name.endswith(".py") else ()
                modules.update(each.partition(".")[0] for each in imported)
            paths = {}
    return files


def _own_files(module: str) -> Iterator[tuple[str, Path]]:
    """None if it is a library's. A package comes whole, and a plain folder with its code only."""
    try:
        spec = find_spec(module)
    except ImportError, ValueError:
        return
    if spec is None:
        return
    for folder in spec.submodule_search_locations or ():
        if is_own(folder):
            for name, path in files_in(Path(folder)):
                if spec.has_location or path.suffix == ".py":
                    yield f"{module}/{name}", path
    is_file = spec.has_location and spec.submodule_search_locations is None
    if is_file and spec.origin and is_own(spec.origin):
        yield Path(spec.origin).name, Path(spec.origin)
