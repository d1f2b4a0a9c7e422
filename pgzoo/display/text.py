"""Consoles and tables in which users' text stays text."""

import io
import math
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.jupyter import JupyterMixin
from rich.table import Table
from rich.text import Text

from pgzoo.base.info import SUCCESS

NO_UPDATE = "0 (the policy is untrained)"
_BARS = "▁▂▃▄▅▆▇█"


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str, style: str = "") -> None:
    """A message on standard error. It is not wrapped, so that a command in it can be copied."""
    console(stderr=True).print(Text(message, style), soft_wrap=True)


class Printable(JupyterMixin):
    """Lets `print` and notebooks show a class that has a `__rich_console__`."""

    def __str__(self) -> str:
        # Only characters that `print` can write, wherever it is piped.
        text = io.TextIOWrapper(io.BytesIO(), console().encoding, "replace")
        Console(file=text, force_jupyter=False).print(self)
        text.seek(0)
        return text.read()


def table(title: str, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    result = Table(
        title=Text(title, "bold"),
        title_justify="left",
        box=box.ROUNDED,
        show_header=any(headers),
        border_style="dim",
    )
    for index, header in enumerate(headers):
        style = "" if index else "cyan"
        result.add_column(Text(header), style=style, overflow="fold", no_wrap=not index)
    for row in rows:
        result.add_row(*(Text(str(cell)) for cell in row))
    return result


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}"


def cut_mark(episodes: int) -> str:
    return f" ({episodes:,} cut at --episode-cap)" if episodes else ""


def sparkline(values: Sequence[float], width: int, scale: Sequence[float] = ()) -> str:
    """`scale` holds more values that the bars must span, so that several lines compare."""
    stride = math.ceil(len(values) / width) or 1
    points = values[(len(values) - 1) % stride :: stride]
    low, high = min([*points, *scale], default=0), max([*points, *scale], default=0)
    return "".join(_BARS[round(7 * (point - low) / ((high - low) or 1))] for point in points)


def info_row(key: str, mean: float) -> tuple[str, str]:
    """A key of the environment's `info`, with nothing in it that a terminal would act on."""
    if key == SUCCESS:
        return "success", f"{mean:.0%}"
    return "".join(c if c.isprintable() else " " for c in key), number(mean)
