"""Measured gradients as a table, a plot and a CSV file."""

from collections.abc import Iterator

from rich.console import RenderableType

from pgzoo.base.canvas import drawing, files_of, panels, short
from pgzoo.studies.gradients.api import Gradients
from pgzoo.studies.gradients.moments import Estimate
from pgzoo.studies.report.columns import Sheet, figure, span
from pgzoo.studies.report.formats import as_csv, as_markdown
from pgzoo.studies.report.terminal import lines, sheet_table, show_skipped


def show_gradients(result: Gradients) -> Iterator[RenderableType]:
    yield sheet_table(_title(result), _sheet(result))
    yield from show_skipped(result.skipped)
    length = result.length
    method = (
        f"The reference is from {result.reference_batches:,} other batches, and its length is "
        f"{figure(length.value)} ({span(length.low, length.high)}). "
        f"{'Bias is a share of that. ' if length.value else ''}"
        "The cosine is one batch's, on average. Intervals are 95%."
    )
    yield from lines([method], "dim")
    yield from lines(result.notes, "yellow")


def gradient_files(result: Gradients) -> dict[str, bytes]:
    rows = result.as_dict()["rows"]
    texts = {
        "gradients.csv": as_csv([list(rows[0]), *(list(row.values()) for row in rows)]),
        "gradients.md": as_markdown(_title(result), _sheet(result)),
    }
    return _plot(result) | {name: text.encode() for name, text in texts.items()}


def _title(result: Gradients) -> str:
    return f"{result.env}, {result.batches:,} batches of {result.episodes:,} episodes"


def _biases(result: Gradients) -> list[Estimate]:
    unit = result.length.value or 1
    return [Estimate(*(each / unit for each in row.bias)) for row in result.rows]


def _sheet(result: Gradients) -> Sheet:
    share = "{:.0%}".format if result.length.value else figure
    rows = [
        [
            row.label,
            f"{figure(row.variance.value)} ± {figure(row.variance.high - row.variance.value)}",
            f"{share(bias.value)} ({span(bias.low, bias.high, share)})",
            f"{row.cosine.value:.2f} ± {(row.cosine.high - row.cosine.low) / 2:.2f}",
        ]
        for row, bias in zip(result.rows, _biases(result), strict=True)
    ]
    return [["Advantage + baseline", "Variance", "Bias", "Cosine"], *rows]


def _plot(result: Gradients) -> dict[str, bytes]:
    rows = result.rows
    bias = "Bias, as a share of the gradient" if result.length.value else "Bias"
    columns = {
        "Variance": [row.variance for row in rows],
        bias: _biases(result),
        "Cosine of one batch": [row.cosine for row in rows],
    }
    with drawing():
        plot, axes_list = panels(3, 1.2 + 0.32 * len(rows), across=3)
        for axes, (name, estimates) in zip(axes_list, columns.items(), strict=True):
            for index, (value, low, high) in enumerate(estimates):
                axes.plot([low, high], [index, index], color="C0")
                axes.plot(value, index, "o", color="C0")
            first = axes is axes_list[0]
            axes.set_yticks(range(len(rows)), [short(row.label, 36) * first for row in rows])
            axes.set(xlabel=name, ylim=(len(rows) - 0.5, -0.5))
        if all(row.variance.value > 0 for row in rows):
            axes_list[0].set_xscale("log")
            # The default labels are written as mathematics, which is turned off.
            axes_list[0].xaxis.set_major_formatter("{x:g}")
            axes_list[0].xaxis.set_minor_formatter("")
        plot.suptitle(short(_title(result), 90))
        return files_of("gradients", plot)
