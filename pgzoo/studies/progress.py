"""The progress of many runs: live in a terminal or a notebook, and plain lines anywhere else."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import RenderableType
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from pgzoo.ui.progress import Screen, is_interactive
from pgzoo.ui.text import number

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
            self._screen.draw(self._frame(), self._headline())

    def _progress(self) -> float:
        return self.done + sum(share for share, _ in self._running.values())

    def _headline(self) -> str:
        seconds, progress = time.monotonic() - self._began, self._progress()
        left = round(seconds * (self._total - progress) / progress) if progress else None
        failed = f", {self.failed:,} failed" if self.failed else ""
        timing = f"  {timedelta(seconds=left)} left" if left else ""
        return f"{self.done:,} of {self._total:,} {self._noun}{failed}{timing}"

    def _frame(self) -> RenderableType:
        headline, lines = Table.grid(padding=(0, 1)), Table.grid(padding=(0, 1))
        headline.add_row(
            ProgressBar(self._total, self._progress(), width=16), Text(self._headline())
        )
        for name, (share, recent) in list(self._running.items())[:_MOST_LINES]:
            lines.add_row(
                ProgressBar(1, share, width=16),
                Text(name, "dim", no_wrap=True, overflow="ellipsis"),
                Text(f"return {number(recent)}", "dim", no_wrap=True),
            )
        frame = Table.grid()  # unlike a Group, a notebook can show it
        frame.add_row(headline)
        frame.add_row(lines)
        return frame


@contextmanager
def metering(progress: bool | None, total: int, noun: str) -> Iterator[Meter]:
    screen = Screen()
    try:
        yield Meter(screen, is_interactive() if progress is None else progress, total, noun)
    finally:
        screen.close()
