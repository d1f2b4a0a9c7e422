"""A run's progress: a live bar in a terminal or a notebook, and plain lines anywhere else."""

import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Self

import rich.progress
from rich.console import RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from pgzoo.base.info import SUCCESS
from pgzoo.display.text import console, info_row, number, say, sparkline
from pgzoo.run_folder.events import Event, Finished, Metrics, Notice, Progress, Started

_SECONDS_BETWEEN_FRAMES = 0.25
_SECONDS_BETWEEN_LINES = 5
_MOST_KEYS = 3  # of the environment's info


def is_interactive() -> bool:
    errors = console(stderr=True)
    return errors.is_terminal or errors.is_jupyter


class Screen:
    """A place on standard error for a picture that changes, with notices above it."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self._live: Live | None = None
        self._notebook: Any = None
        self._notices: set[str] = set()
        self._drawn_at = time.monotonic()

    @property
    def due(self) -> bool:
        interval = _SECONDS_BETWEEN_FRAMES if is_interactive() else _SECONDS_BETWEEN_LINES
        return time.monotonic() - self._drawn_at > interval

    def draw(self, rows: Sequence[tuple[float, str]], curve: Sequence[float] = ()) -> None:
        """A bar for each share from 0 to 1. Where nothing can be redrawn, the first text only."""
        frame = _bars(rows, curve)
        self._drawn_at = time.monotonic()
        if self._console.is_jupyter:
            self._draw_in_notebook(frame)
        elif self._console.is_terminal:
            if self._live is None:
                self._live = Live(console=self._console, auto_refresh=False)
                self._live.start()
            self._live.update(frame, refresh=True)
        else:
            say(rows[0][1])

    def notify(self, text: str) -> None:
        """Each notice is shown once."""
        if text not in self._notices:
            self._notices.add(text)
            if self._live is None:
                say(text, "yellow")
            else:
                self._console.print(Text(text, "yellow"))

    def close(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None

    def _draw_in_notebook(self, frame: RenderableType) -> None:
        """Rich's own live display would need ipywidgets there."""
        from IPython.display import display

        if self._notebook is None:
            self._notebook = display(frame, display_id=True)
        else:
            self._notebook.update(frame)


def _bars(rows: Sequence[tuple[float, str]], curve: Sequence[float]) -> Table:
    text = rich.progress.TextColumn("{task.description}", markup=False)
    progress = rich.progress.Progress(rich.progress.BarColumn(16), text, disable=True)
    for share, description in rows:
        task = progress.add_task(f"{description} {sparkline(curve, 12)}", total=1)
        progress.update(task, completed=share)
    return progress.make_tasks_table(progress.tasks)


def time_left(seconds: float, share: float) -> str:
    return f"{timedelta(seconds=round(seconds * (1 - share) / share)) if share else '-'} left"


class ProgressDisplay:
    """A listener. Notices are shown even when the progress is not."""

    def __init__(self, shown: bool) -> None:
        self._shown = shown
        self._screen = Screen()
        self._total = 1
        self._first_keys: list[str] = []
        self._latest = Progress(0, 0, None)
        self._curve: list[float] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._screen.close()

    def __call__(self, event: Event) -> None:
        match event:
            case Notice(text):
                self._screen.notify(text)
            case Started(plan):
                self._screen.close()
                self._total = plan.options["steps"]
                scored = str(plan.options["score"]).removeprefix("-")
                self._first_keys = [SUCCESS, scored, *plan.env.tracked]
            case Metrics({"recent_return": float(recent)}):
                self._curve.append(recent)
            case Progress() if self._shown:
                self._latest = event
                if self._screen.due:
                    self._draw()
            case Finished() if self._shown:
                self._draw()
                self._screen.close()

    def _draw(self) -> None:
        now = self._latest
        share, speed = now.steps / self._total, now.steps / now.seconds if now.seconds else 0
        left, recent = time_left(now.seconds, share), number(now.recent_return)
        line = f"{share:4.0%}  {speed:,.0f} steps/s  {left}  return {recent}"
        keys = [key for key in dict.fromkeys([*self._first_keys, *now.info]) if key in now.info]
        line += "".join(
            "  {} {}".format(*info_row(key, now.info[key])) for key in keys[:_MOST_KEYS]
        )
        self._screen.draw([(share, line)], self._curve)
