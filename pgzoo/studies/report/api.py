"""Writes findings as one HTML page, with its figures and tables beside it as files."""

from base64 import b64encode
from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from pgzoo.base.errors import Refused
from pgzoo.base.info import PREFIX
from pgzoo.base.names import dashed, user_path
from pgzoo.run_folder.summary import STUDY_INDEX
from pgzoo.studies.grid.command import command_of
from pgzoo.studies.grid.design import names_in
from pgzoo.studies.grid.folder import StudyFolder
from pgzoo.studies.grid.labels import differences
from pgzoo.studies.report import figures
from pgzoo.studies.report.columns import (
    Sheet,
    effect_sheet,
    figure,
    info_sheet,
    sheet_of,
    title_of,
    what_matters,
)
from pgzoo.studies.report.findings import Findings
from pgzoo.studies.report.formats import as_csv, as_latex, as_markdown, markdown_text, summary_latex
from pgzoo.studies.report.leaderboard import FIGURE_NAMES, Ranking
from pgzoo.studies.report.outputs import require_output_folder, write_outputs
from pgzoo.studies.report.records import Records
from pgzoo.studies.statistics import iqm_curve

REPORT = "report"
_PAGE = "index.html"
_MOST_KEYS = 12  # of the environment's info in a table. The CSV has all.
_SEED_COLUMNS = ("seed", "score", "failure", "run_dir", "cut_episodes", "no_update")


def report(
    *folders: str | PathLike[str],
    out: str | Path | None = None,
    solved_at: Any = None,
    score: str | None = None,
    reference: str | None = None,
    metric: str | Sequence[str] = (),
) -> Findings:
    """Compare what these runs, studies and folders of them hold. No code of theirs is imported.

    The report goes to `out`: by default `report/`, inside the study if only one is named.
    """
    if not folders:
        raise Refused("Name the runs or studies to report on.")
    first = user_path(folders[0])
    study = first if len(folders) == 1 and (first / STUDY_INDEX).is_file() else None
    path = (study or Path()) / REPORT if out is None else user_path(out)
    require_output_folder(path)
    given = {"solved_at": solved_at, "score": score, "reference": reference}
    given["metric"] = ",".join(names_in(metric)) or None
    if study:
        kept = StudyFolder(study)
        cells = [(entry.label, entry.env) for entry in kept.entries]
        is_plain = len({*cells}) == len(cells) and kept.reference in dict(cells)
        reference = reference or (kept.reference if is_plain else None)
        metric = metric or kept.metrics
    findings = Findings(Records.find(folders, names_in(metric)), solved_at, score, reference)
    if any(value is not None for value in given.values()):
        findings.setting.commands.append(command_of("report", given, *map(str, folders)))
    if not findings.rows:
        raise Refused(" ".join(["There is no run to report on.", *findings.notes[:3]]))
    findings.folder = study
    write_report(findings, path)
    return findings


def write_report(findings: Findings, path: Path) -> None:
    images = figures.draw_figures(findings)
    sheets = [(title_of(ranking), sheet_of(ranking)) for ranking in findings.tables]
    own = [(f"{each.env}: info", info_sheet(each, _MOST_KEYS)) for each in findings.rankings]
    own += [(f"{each.env}: effects", effect_sheet(each)) for each in findings.rankings]
    sheets += [(title, sheet) for title, sheet in own if sheet]
    keys = [*dict.fromkeys(key for row in findings.rows for key in row.info)]
    rows = [row for ranking in findings.tables for row in ranking.rows]
    seeds = [
        [row.label, row.env, *(str(run[k]) if k == "run_dir" else run[k] for k in _SEED_COLUMNS)]
        for row in findings.rows
        for run in row.runs
    ]
    remarks = [f"- {markdown_text(text)}" for text in (*findings.failures, *findings.notes)]
    remarks += [f"- {markdown_text(f'{a}: {b}')}" for a, b in findings.setting.lines()]
    points = [
        [label, ranking.env, *point]
        for ranking in findings.rankings
        for label, (steps, values) in ranking.curves.items()
        for point in zip(steps.tolist(), iqm_curve(values).tolist(), strict=True)
    ]
    curve_of = "score" if findings.is_evaluated else "training_return"
    texts = {
        "curves.csv": as_csv([["label", "env", "steps", f"{curve_of}_iqm"], *points]),
        "summary.tex": summary_latex(findings.rankings, findings.quantity),
        "results.csv": as_csv(
            [
                [*FIGURE_NAMES, *(PREFIX + key for key in keys)],
                *([*(getattr(r, n) for n in FIGURE_NAMES), *map(r.info.get, keys)] for r in rows),
            ]
        ),
        "scores.csv": as_csv([["label", "env", *_SEED_COLUMNS], *seeds]),
        "results.md": "\n".join([*(as_markdown(*sheet) for sheet in sheets), *remarks, ""]),
        "results.tex": "\n".join(as_latex(*sheet) for sheet in sheets),
        _PAGE: _page(findings, images),
    }
    write_outputs(path, images | {n: text.encode(errors="replace") for n, text in texts.items()})
    findings.page = path / _PAGE


def for_notebook(findings: Findings) -> str:
    return _page(findings, figures.draw_figures(findings, only_curves=True), "notebook.html")


def _page(findings: Findings, images: dict[str, bytes], template: str = "page.html") -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        findings=findings,
        images={n[:-4]: b64encode(image).decode() for n, image in images.items() if ".svg" in n},
        figures=figures,
        effect_sheet=effect_sheet,
        what_matters=what_matters,
        figure=figure,
        sheet_of=sheet_of,
        info_of=partial(info_sheet, most=_MOST_KEYS),
        title_of=title_of,
        differences_of=_differences,
    )


def _differences(ranking: Ranking) -> Sheet:
    differing = differences([row.settings for row in ranking.rows])
    columns = [["Cell", *(row.name for row in ranking.rows)]]
    columns += [[dashed(name), *values] for name, values in differing.items()]
    return [list(line) for line in zip(*columns, strict=True)] if differing else []
