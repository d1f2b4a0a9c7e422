"""Figures with a line for each cell: one legend, or small multiples where lines would crowd."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from pgzoo.base.canvas import COLOURS, in_steps, panels, short
from pgzoo.studies import statistics
from pgzoo.studies.grid.labels import reading_order
from pgzoo.studies.report.curves import Curves

MOST_CELLS = 12
_MOST_MULTIPLES = 24
_DASHES = ("-", "--", "-.", ":")

Style = dict[str, Any]


@dataclass
class Panel:
    title: str
    quantity: str
    curves: Mapping[str, Curves]
    """By name, the best first."""
    level: float | None = None


def styles_of(names: Sequence[str]) -> dict[str, Style]:
    """A name has one look in every panel and figure. Dashes tell lines apart in grey print too."""
    return {
        name: {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}
        for index, name in enumerate(sorted(dict.fromkeys(names), key=reading_order))
    }


def curve_figure(shown: Sequence[Panel], styles: Mapping[str, Style]) -> Figure:
    counts = [len(panel.curves) for panel in shown]
    if max(counts) > len(COLOURS) and sum(counts) <= _MOST_MULTIPLES:
        figure = _small_multiples(shown)
    else:
        figure, axes_list = panels(len(shown), 3.2)
        for axes, panel in zip(axes_list, shown, strict=True):
            for name, curves in [*panel.curves.items()][: len(COLOURS)]:
                _draw(axes, name, curves, styles[name])
            _finish(axes, panel, short(panel.title, 40))
        add_legend(figure)
    for axes in figure.axes:
        place: Any = axes.get_subplotspec()
        is_last = place.num1 + place.get_gridspec().ncols >= len(figure.axes)
        axes.set_xlabel("Steps" * is_last)
        if not place.is_first_col() and len({panel.quantity for panel in shown}) == 1:
            axes.set_ylabel("")
    return figure


def add_legend(figure: Figure) -> None:
    """Below the panels, where it hides nothing. It names each line that has a `gid`."""
    lines = {line.get_gid(): line for axes in figure.axes for line in axes.lines if line.get_gid()}
    names = sorted(map(str, lines), key=reading_order)
    if not names:
        return
    width, height = figure.get_size_inches()
    columns = max(1, min(len(names), int(width * 12 // (8 + min(30, max(map(len, names)))))))
    figure.set_size_inches(width, height + 0.2 * -(-len(names) // columns))
    legend = figure.legend(
        [lines[name] for name in names],
        ["-"] * len(names),
        loc="outside lower center",
        ncols=columns,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(short(name))  # given directly, one that starts with "_" would be dropped
    for line in (line for axes in figure.axes for line in axes.lines):
        line.set_gid(None)


def _small_multiples(shown: Sequence[Panel]) -> Figure:
    """Each cell in a panel of its own, over the others in grey."""
    pairs = [(panel, name) for panel in shown for name in sorted(panel.curves, key=reading_order)]
    figure, axes_list = panels(len(pairs), 1.9, across=3 if len(pairs) == 9 else 4)
    if len(shown) == 1:
        figure.suptitle(short(shown[0].title))
    first: dict[str, Any] = {}
    for axes, (panel, name) in zip(axes_list, pairs, strict=True):
        for steps, values in panel.curves.values():
            axes.plot(steps, statistics.iqm_curve(values), color="#cccccc", linewidth=0.8)
        _draw(axes, "", panel.curves[name], {"color": COLOURS[0]})
        axes.sharey(first.setdefault(panel.title + panel.quantity, axes))
        axes.autoscale(axis="y")
        _finish(axes, panel, f"{short(panel.title, 24)}\n" * (len(shown) > 1) + short(name, 24))
        axes.title.set_fontsize(9)
        axes.locator_params(nbins=3)
    return figure


def _draw(axes: Any, name: str, curves: Curves, style: Style) -> None:
    steps, values = curves
    axes.fill_between(steps, *statistics.iqm_band(values), color=style["color"], alpha=0.15, lw=0)
    marker = "o" if len(steps) == 1 else ""
    axes.plot(steps, statistics.iqm_curve(values), gid=name, marker=marker, **style)


def _finish(axes: Any, panel: Panel, title: str) -> None:
    if panel.level is not None and statistics.is_near(panel.level, *axes.get_ylim()):
        axes.axhline(panel.level, color="grey", linestyle=":", linewidth=1)
    in_steps(axes)
    axes.set(title=title, ylabel=short(panel.quantity))
