"""The user's cache of compiled programs, which concurrent runs share safely."""

import hashlib
import os
import pickle
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path

import torch
from filelock import FileLock
from platformdirs import user_cache_path

from pgzoo.base.names import user_path
from pgzoo.compiler.program import NotCompilable, Program

# The files of pgzoo that decide what is built from a program.
_BUILDER = (
    "compiler/build.py",
    "compiler/program.py",
    "compiler/layers.py",
    "base/torch_private.py",
)


def packages_for(
    programs: Sequence[Program], threads: int, precision: str, announce: Callable[[], object]
) -> list[Path]:
    """The compiled package of each program. `announce` is called if there will be a wait."""
    context = repr((_compiler_version(), _toolchain(), threads, precision))
    keys = [hashlib.sha256((p.digest() + context).encode()).hexdigest()[:32] for p in programs]
    folder = _cache_folder()
    paths = [folder / f"{key}.pt2" for key in keys]
    if all(map(_is_whole, paths)):
        return paths
    announce()
    distinct = dict(zip(paths, programs, strict=True))  # an updater's phases may be alike
    with ExitStack() as stack:
        for path in sorted(distinct):
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        builds = [
            stack.enter_context(_building(path, (program, threads, precision)))
            for path, program in distinct.items()
            if not _is_whole(path)  # another run may have built it while this one waited
        ]
        for finish in builds:
            finish()
    return paths


def _cache_folder() -> Path:
    folder = Path(os.environ.get("PGZOO_CACHE_DIR") or user_cache_path("pgzoo"))
    folder = user_path(folder).resolve() / "compiled"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise NotCompilable(
            f"the cache '{folder}' cannot be made ({error.strerror}); set PGZOO_CACHE_DIR"
        ) from error
    return folder


def _compiler_version() -> str:
    if os.name != "posix":
        raise NotCompilable("pgzoo compiles only on Linux and macOS")
    compiler = os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")
    try:
        return subprocess.run([compiler, "--version"], capture_output=True, check=True).stdout.hex()
    except (OSError, subprocess.CalledProcessError):
        raise NotCompilable(f"there is no C++ compiler '{compiler}'") from None


def _toolchain() -> object:
    switches = {k: v for k, v in os.environ.items() if k.startswith(("TORCHINDUCTOR_", "ATEN_"))}
    switches.pop("TORCHINDUCTOR_CACHE_DIR", None)
    cpu = {k: v for k, v in torch.cpu.get_capabilities().items() if not k.startswith("num_")}
    builder = [files("pgzoo").joinpath(name).read_bytes() for name in _BUILDER]
    return (
        torch.__version__,
        torch.version.git_version,
        sorted(cpu.items()),
        sorted(switches.items()),
        builder,
    )


def _is_whole(package: Path) -> bool:
    with suppress(Exception), zipfile.ZipFile(package) as archive:
        return archive.testzip() is None
    return False


@contextmanager
def _building(path: Path, order: object) -> Iterator[Callable[[], None]]:
    """Start the compiler, and give the function that waits for it."""
    with tempfile.TemporaryDirectory(dir=path.parent) as name, Path(name, "log").open("w+") as log:
        Path(name, "program.pickle").write_bytes(pickle.dumps(order))
        command = [sys.executable, "-P", "-m", "pgzoo.compiler.build", name]
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": name, "TMPDIR": name}
        # It ends when its standard input closes, which leaving this block or dying both do.
        with subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=environment,
            start_new_session=True,
        ) as process:

            def finish() -> None:
                if process.wait():
                    kept = Path(name, "log").replace(path.with_suffix(".log"))
                    raise NotCompilable(f"torch's compiler failed, as '{kept}' tells")
                Path(name, "step.pt2").replace(path)

            yield finish
