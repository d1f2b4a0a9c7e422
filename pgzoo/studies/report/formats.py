"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from pgzoo.studies.grid.labels import reading_order
from pgzoo.studies.report.columns import Sheet, figure
from pgzoo.studies.report.leaderboard import Ranking, Row

_ENVS_ACROSS, _MOST_IN_A_COLUMN = 2, 6
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break these would be read as its options.
    "[": "{[}",
    "*": "{*}",
}


def as_csv(lines: Iterable[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            f"'{x}" if isinstance(x, str) and x.lstrip().startswith(tuple("=+-@")) else x
            for x in line
        ]
        for line in lines
    )
    return text.getvalue()


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|#&~$!]|:(?=//))", r"\\\1", text)


def as_markdown(title: str, sheet: Sheet) -> str:
    header, *rows = (f"| {' | '.join(map(markdown_text, line))} |" for line in sheet)
    rule = "|---|" + "--:|" * (len(sheet[0]) - 1)
    return "\n".join([f"### {markdown_text(title)}", "", header, rule, *rows, ""])


def as_latex(title: str, sheet: Sheet) -> str:
    """It needs the booktabs and graphicx packages."""
    header, *rows = ([*map(_latex_text, line)] for line in sheet)
    return _latex_table(_latex_text(title), [(header, rows)])


def summary_latex(rankings: Sequence[Ranking], quantity: str) -> str:
    """Methods × environments, in blocks of as many environments as a column holds."""
    names = {row.label: row.name for ranking in rankings for row in ranking.rows}
    blocks = []
    for start in range(0, len(rankings), _ENVS_ACROSS):
        block = rankings[start : start + _ENVS_ACROSS]
        cells = [{row.label: _summary(row, each) for row in each.scored} for each in block]
        rows = [
            [_latex_text(name), *(each.get(label, "--") for each in cells)]
            for label, name in sorted(names.items(), key=lambda each: reading_order(each[0]))
        ]
        blocks.append((["", *(_latex_text(each.env) for each in block)], rows))
    seeds = sorted({len(row.scores) for ranking in rankings for row in ranking.scored}) or [0]
    count = " to ".join(map(str, dict.fromkeys((seeds[0], seeds[-1]))))
    caption = (
        rf"{_latex_text(quantity)}: the interquartile mean of {count} seeds, with its 95\% "
        "bootstrap interval. The highest is bold."
    )
    return _latex_table(caption, blocks)


def _summary(row: Row, ranking: Ranking) -> str:
    iqm, low, high = (_latex_text(figure(each)) for each in (row.iqm, row.ci_low, row.ci_high))
    iqm = rf"\textbf{{{iqm}}}" if figure(row.iqm) == figure(ranking.rows[0].iqm) else iqm
    return iqm if row.ci_low is None else rf"{iqm} {{\scriptsize [{low}, {high}]}}"


def _latex_text(text: str) -> str:
    return re.sub(r"(?<![^ ])-(?=\d)", "$-$", text.translate(str.maketrans(_LATEX)))


def _latex_table(caption: str, blocks: Sequence[tuple[list[str], list[list[str]]]]) -> str:
    lines: list[str] = []
    for header, rows in blocks:
        header_line, *row_lines = (" & ".join(line) + r" \\" for line in (header, *rows))
        lines += [r"\midrule" if lines else r"\toprule", header_line, r"\midrule", *row_lines]
    table = "table*" if len(blocks[0][0]) > _MOST_IN_A_COLUMN else "table"
    return "\n".join(
        [
            rf"\begin{{{table}}}",
            r"\centering\small",
            rf"\caption{{{caption}}}",
            r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{@{{}}l{'r' * (len(blocks[0][0]) - 1)}@{{}}}}",
            *lines,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\end{{{table}}}",
            "",
        ]
    )
