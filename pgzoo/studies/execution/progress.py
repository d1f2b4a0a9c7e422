"""The progress of many runs: live in a terminal or a notebook, and plain lines anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from pgzoo.display.progress import Screen, is_interactive, time_left
from pgzoo.display.text import number

_MOST_LINES = 16


class Meter:
    """Counts items of work, some of which are under way."""

    def __init__(self, screen: Screen, shown: bool, total: int, noun: str) -> None:
        self.done = self.failed = 0
        self._screen, self._shown, self._total, self._noun = screen, shown, total, noun
        self._running: dict[str, tuple[float, float | None]] = {}
        self._began = time.monotonic()

    def update(self, name: str, share: float, recent_return: float | None) -> None:
        self._running[name] = share, recent_return
        self.draw()

    def finish(self, name: str = "", failure: str = "") -> None:
        self._running.pop(name, None)
        self.done += 1
        if failure:
            self.failed += 1
            self._screen.notify(f"{name} failed: {failure}")
        self.draw(now=self.done == self._total)

    def notify(self, text: str) -> None:
        self._screen.notify(text)

    def draw(self, now: bool = False) -> None:
        if self._shown and (now or self._screen.due):
            running = self._running.items()
            share = (self.done + sum(share for _, (share, _) in running)) / self._total
            failed = f", {self.failed:,} failed" if self.failed else ""
            left = time_left(time.monotonic() - self._began, min(share, 1))
            rows = [(share, f"{self.done:,} of {self._total:,} {self._noun}{failed}  {left}")]
            rows += [
                (done, f"return {number(recent):>8}  {name}") for name, (done, recent) in running
            ]
            self._screen.draw(rows[: 1 + _MOST_LINES])


@contextmanager
def metering(progress: bool | None, total: int, noun: str) -> Iterator[Meter]:
    screen = Screen()
    try:
        yield Meter(screen, is_interactive() if progress is None else progress, total, noun)
    finally:
        screen.close()
