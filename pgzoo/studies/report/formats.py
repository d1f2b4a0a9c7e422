"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from pgzoo.studies.report.columns import Sheet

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
    escapes = str.maketrans(_LATEX)
    header, *rows = (" & ".join(x.translate(escapes) for x in line) + r" \\" for line in sheet)
    return "\n".join(
        [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{title.translate(escapes)}}}",
            r"\resizebox{\linewidth}{!}{%",
            rf"\begin{{tabular}}{{l{'r' * (len(sheet[0]) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
            "",
        ]
    )
