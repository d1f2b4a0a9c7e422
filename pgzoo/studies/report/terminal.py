"""A study's tables in 80 columns."""

from collections.abc import Iterable, Iterator

import numpy as np
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from pgzoo.display.text import sparkline, table
from pgzoo.studies.grid.cells import Skipped
from pgzoo.studies.report.columns import (
    AGAINST_LEADER,
    SCORES,
    SPEED,
    Sheet,
    effect_sheet,
    info_sheet,
    sheet_of,
    title_of,
    what_matters,
)
from pgzoo.studies.report.findings import Findings
from pgzoo.studies.report.leaderboard import Ranking
from pgzoo.studies.statistics import iqm_curve, is_near

_MOST_ROWS, _MOST_KEYS = 30, 4
_MOST_LINES = 12
_SHORT_HEADERS = {
    "No update": "No\nupdate",
    "Seeds solved": "Seeds\nsolved",
    "Steps to solve": "in\nsteps",
    "Seconds to solve": "in\nsecs",
    "Steps/s": "Steps\na sec",
    "P(beats leader)": "P(beats\nleader)",
    "Mean less leader's": "Mean less\nleader's",
    "P(beats reference)": "P(beats\nref.)",
    "Mean less reference's": "Mean less\nreference's",
}


def show_findings(findings: Findings, width: int) -> Iterator[RenderableType]:
    for ranking in findings.tables:
        scores = sheet_of(ranking, SCORES)
        if ranking.curves:
            scores = [[*line, c] for line, c in zip(scores, _curves(ranking), strict=True)]
        if not any(row.failed for row in ranking.rows) and _width(scores) > width:
            scores = [[*line[:2], *line[3:]] for line in scores]  # a column of zeros
        yield sheet_table(title_of(ranking), scores[: _MOST_ROWS + 1])
        if own := info_sheet(ranking, _MOST_KEYS):
            yield sheet_table("", own[: _MOST_ROWS + 1])
        joined = sheet_of(ranking, (*SPEED, *AGAINST_LEADER))
        apart = [sheet_of(ranking, SPEED), sheet_of(ranking, AGAINST_LEADER)]
        for sheet in [joined] if _width(joined) <= width else apart:
            if len(sheet[0]) > 1:
                yield sheet_table("", sheet[: _MOST_ROWS + 1])
        if len(ranking.rows) > _MOST_ROWS:
            yield Text(f"The report has the other {len(ranking.rows) - _MOST_ROWS:,} cells.", "dim")
        if effects := effect_sheet(ranking):
            yield sheet_table("", effects[: _MOST_ROWS + 1])
            yield Text(what_matters(ranking))
        yield Text(f"{ranking.conclusion}\n".lstrip(), "bold")
    yield from lines((f"Failed: {failure}" for failure in findings.failures), "red")
    yield from show_skipped(findings.skipped)
    presets = [f"Used the preset of {each}." for each in findings.setting.presets]
    yield from lines([*presets[:4], *findings.notes], "dim")


def sheet_table(title: str, sheet: Sheet) -> Table:
    """Only the labels are folded, so that no number is ever split or cut."""
    headers, *rows = sheet
    result = table(title, [_SHORT_HEADERS.get(header, header) for header in headers], rows)
    result.padding = (0, 0, 0, 1)
    for index, column in enumerate(result.columns):
        column.no_wrap, column.justify = bool(index), "right" if index else "left"
    return result


def show_skipped(skipped: Iterable[Skipped]) -> Iterator[Text]:
    return lines((f"Skipped {s.label} on {s.env}. {s.reason}" for s in skipped), "yellow")


def lines(texts: Iterable[str], style: str) -> Iterator[Text]:
    texts = list(texts)
    yield from (Text(text, style) for text in texts[:_MOST_LINES])
    if len(texts) > _MOST_LINES:
        yield Text(f"There are {len(texts) - _MOST_LINES:,} more of these; --json has all.", style)


def _width(sheet: Sheet) -> int:
    return Console(width=1000).measure(sheet_table("", sheet[: _MOST_ROWS + 1])).maximum


def _curves(ranking: Ranking) -> list[str]:
    middles = {label: iqm_curve(curves) for label, (_, curves) in ranking.curves.items()}
    everything = np.concatenate([*middles.values()] or [np.zeros(1)])
    span = everything.min(), everything.max()
    levels = [row.solved_at for row in ranking.rows if row.solved_at is not None]
    scale = [*span, *(level for level in levels if is_near(level, *span))]
    bars = {label: sparkline(middle.tolist(), 10, scale) for label, middle in middles.items()}
    return ["Learning", *(bars.get(row.label, "") for row in ranking.rows)]
