"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pgzoo.base.errors import RunFailed

_TRIES = 50


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunFailed(
            f"Could not write '{path}': {error.strerror or error}. What was saved before is intact."
        ) from error


@contextmanager
def replacing(path: Path, keep_old_as: Path | None = None) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on disk."""
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        try:
            with partial.open("w+b") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if keep_old_as is not None and path.exists():
                _rename(path, keep_old_as)
            _rename(partial, path)
        finally:
            partial.unlink(missing_ok=True)


def _rename(old: Path, new: Path) -> None:
    """Windows refuses for as long as a reader or a virus scanner has either file open."""
    for _ in range(_TRIES if sys.platform == "win32" else 0):
        with suppress(PermissionError):
            old.replace(new)
            return
        time.sleep(0.1)
    old.replace(new)


def replace_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
