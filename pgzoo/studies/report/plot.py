"""One figure of runs' curves, finished or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType

from pgzoo.base.canvas import drawing, image_of
from pgzoo.base.errors import Refused
from pgzoo.base.names import match, user_path
from pgzoo.display.chart import chart
from pgzoo.display.text import Printable
from pgzoo.run_folder.files import replacing
from pgzoo.run_folder.series import EVALUATION, TRAINING
from pgzoo.studies.grid.design import names_in
from pgzoo.studies.grid.folder import create
from pgzoo.studies.report.curves import Curves, evaluation_curves, is_evaluated, logged_curves
from pgzoo.studies.report.figures import MOST_ENVS, TRAINING_RETURN
from pgzoo.studies.report.lines import MOST_CELLS, Panel, curve_figure, styles_of
from pgzoo.studies.report.records import Pool, Records, names_of
from pgzoo.studies.statistics import iqm_curve

_NAMES = {TRAINING: TRAINING_RETURN, EVALUATION: "Greedy return"}
_MOST_CHARTS = 4


@dataclass
class Plot(Printable):
    panels: list[Panel]
    path: Path
    png: bytes

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        found = [(panel, *each) for panel in self.panels for each in panel.curves.items()]
        for panel, name, (steps, values) in found[:_MOST_CHARTS]:
            title = f"{name} on {panel.title}: {panel.quantity}"
            yield chart(title, steps.tolist(), iqm_curve(values).tolist(), options)

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> dict[str, Any]:
        return {"text/plain": str(self), "image/png": self.png}


def plot(
    *folders: str | PathLike[str], metric: str | Sequence[str] = (), out: str | Path | None = None
) -> Plot:
    """Draw these runs' and studies' returns, or each `metric`. Seeds of one config are pooled.

    `out` is a .png, .svg or .pdf file: by default `plot.png`, in the first folder.
    """
    if not folders:
        raise Refused("Name the runs or studies to plot.")
    path = user_path(folders[0]) / "plot.png" if out is None else user_path(out)
    kind = match(path.suffix[1:], ("png", "svg", "pdf"), "suffix of --out")
    records = Records.find(folders, names_in(metric))
    pools = records.pools()
    is_scored = all(is_evaluated(pool) and _curves(pool, EVALUATION) for pool in pools)
    names, shown = names_of(pools), []
    for key in records.metrics or [EVALUATION if is_scored else TRAINING]:
        for env in [*dict.fromkeys(pool.env for pool in pools)][:MOST_ENVS]:
            found = {names[p.label]: c for p in pools if p.env == env and (c := _curves(p, key))}
            best = sorted(found.items(), key=lambda each: -iqm_curve(each[1].values)[-1])
            shown += [Panel(env, _NAMES.get(key, key), dict(best[:MOST_CELLS]))] if best else []
    if not shown:
        raise Refused("There is nothing to plot: no episode has ended, and no metric has a value.")
    with drawing():
        figure = curve_figure(shown, styles_of([name for each in shown for name in each.curves]))
        images = {each: image_of(figure, each) for each in dict.fromkeys(("png", kind))}
    create(path.parent)
    with replacing(path) as file:
        file.write(images[kind])
    return Plot(shown, path, images["png"])


def _curves(pool: Pool, key: str) -> Curves | None:
    """As in a report, seeds that have failed or not finished stay out of the others' curve."""
    finished = [run for run in pool.runs if run.finished]
    if key == EVALUATION and is_evaluated(pool) and finished:
        return evaluation_curves(pool, None)
    return logged_curves(finished or [r for r in pool.runs if not r.failure] or pool.runs, key)
