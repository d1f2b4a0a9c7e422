"""Notes the steps that some Python runs, so that they can be run again without it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

Work = Callable[[], object]


class Listing:
    """While one is open, each step that runs adds itself to its `calls`."""

    open: ClassVar[Listing | None] = None

    def __init__(self) -> None:
        self.calls: list[Work] = []
        self.is_whole = True

    @classmethod
    @contextmanager
    def into(cls, listing: Listing | None) -> Iterator[None]:
        before, cls.open = cls.open, listing
        try:
            yield
        finally:
            cls.open = before

    @classmethod
    def spoil(cls) -> None:
        """Some work was done that no listing can repeat."""
        if cls.open:
            cls.open.is_whole = False


def listed(work: Work) -> Work:
    """The same work, as one call of an open listing."""

    def run() -> None:
        if Listing.open is None:
            work()
            return
        Listing.open.calls.append(work)
        with Listing.into(None):
            work()

    return run
