"""The errors that users see. Each names its cause and, where there is one, the fix."""

import os
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

USER_FILES = "pgzoo.discovery.user_files."
"""How the module of each file that the user names begins."""


class PgzooError(Exception):
    """The base of every error that pgzoo raises on purpose."""

    exit_status = 1


class Refused(PgzooError, ValueError):
    """The request is wrong, and no training has happened."""

    exit_status = 2


class Misfit(Refused):
    """Each part exists, but they do not work together or on this environment."""


class UnusedOption(Refused):
    """No part of the run reads an option that the user set."""

    name = ""


class RunFailed(PgzooError, RuntimeError):
    """Training began and could not go on."""


def is_installed(file: str) -> bool:
    """Whether a source file is Python's, a library's or pgzoo's, and so not the user's own."""
    return file.startswith(_installed_folders())


@cache
def _installed_folders() -> tuple[str, ...]:
    folders = [path for name, path in sysconfig.get_paths().items() if name != "data"]
    return (*folders, f"{Path(__file__).parents[1]}{os.sep}", "<")


def package_of(module: object) -> str:
    name = str(module)
    return name if name.startswith(USER_FILES) else name.partition(".")[0]


def is_built_in(module: object) -> bool:
    return package_of(module) in ("pgzoo", "pgzoo_plugins")


def describe(error: BaseException) -> str:
    """An exception in one line, with the place in the user's own code where there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    modules = [
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    own = [
        frame
        for frame, module in zip(frames, modules, strict=True)
        if not (is_installed(frame.filename) or is_built_in(module))
    ]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}{': ' if first_line else ''}{first_line}{place}"


@contextmanager
def blame(kind: type[PgzooError], what: str) -> Iterator[None]:
    """Report whatever foreign code raises, `sys.exit` included, as `what: cause`."""
    try:
        yield
    except PgzooError:
        raise
    except (Exception, SystemExit) as error:
        raise kind(f"{what}: {describe(error)}") from error
