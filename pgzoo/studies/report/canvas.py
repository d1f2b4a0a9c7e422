"""Matplotlib without pyplot's global state, its windows, or its reading of `$` as mathematics."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

_STYLE = {
    "text.parse_math": False,
    "svg.hashsalt": "pgzoo",  # so that the same figure is the same file
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
}


@contextmanager
def drawing() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A glyph that the font lacks, or a crowded layout, is no reason to alarm anyone.
        warnings.simplefilter("ignore", UserWarning)
        yield


def panels(count: int, height: float, across: int = 2) -> tuple[Figure, list[Any]]:
    columns = min(count, across)
    rows = -(-count // columns)
    figure = Figure((7 if count == 1 else 10, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def short(text: str, width: int = 30) -> str:
    return textwrap.fill(text, width, max_lines=2, placeholder="…")


def files_of(name: str, figure: Figure) -> dict[str, bytes]:
    png, svg = io.BytesIO(), io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    figure.set_layout_engine(None)  # laying out is half the cost, and it has been done
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return {f"{name}.png": png.getvalue(), f"{name}.svg": svg.getvalue()}
