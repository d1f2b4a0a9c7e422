"""Matplotlib without pyplot's global state, its windows, or its reading of `$` as mathematics."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import EngFormatter

# Okabe and Ito's, which stay apart under every common kind of colour blindness. Not their yellow.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#000000")
_STYLE = {
    "text.parse_math": False,
    "svg.hashsalt": "pgzoo",  # so that the same figure is the same file
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "axes.prop_cycle": cycler(color=COLOURS),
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
    figure = Figure((5.5 if count == 1 else 8, height * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def short(text: str, width: int = 30) -> str:
    return textwrap.fill(text, width, max_lines=2, placeholder="…")


def in_steps(axes: Any) -> None:
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.locator_params(nbins=5)


def image_of(figure: Figure, kind: str) -> bytes:
    """The same bytes for the same figure."""
    undated: Any = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    figure.savefig(file := io.BytesIO(), format=kind, dpi=150, metadata=undated)
    figure.set_layout_engine(None)  # laying out is half the cost, and it has been done
    return file.getvalue()


def files_of(name: str, figure: Figure) -> dict[str, bytes]:
    return {f"{name}.{kind}": image_of(figure, kind) for kind in ("png", "svg", "pdf")}
