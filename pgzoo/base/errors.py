"""The errors that users see. Each names its cause and, where there is one, the fix."""

import os
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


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
    installed = (*sysconfig.get_paths().values(), f"{Path(__file__).parents[1]}{os.sep}", "<")
    return file.startswith(tuple(path for path in installed if path != sysconfig.get_path("data")))


def describe(error: BaseException) -> str:
    """An exception in one line, with the place in the user's own code where there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not is_installed(frame.filename)]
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
