"""A report's figures: curves, every seed's score, performance profiles and the factors' effects."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pgzoo.base.canvas import COLOURS, drawing, files_of, panels, short
from pgzoo.run_folder.series import TRAINING
from pgzoo.studies import statistics
from pgzoo.studies.grid.labels import slug
from pgzoo.studies.report.columns import figure as as_text
from pgzoo.studies.report.curves import Curves
from pgzoo.studies.report.effects import factors_of
from pgzoo.studies.report.findings import Findings
from pgzoo.studies.report.leaderboard import Ranking, Row
from pgzoo.studies.report.lines import MOST_CELLS, Panel, Style, add_legend, curve_figure, styles_of

MOST_ENVS = 12
TRAINING_RETURN = "Training return"
_MOST_LEVELS = 12  # along a heat map's side


def draw_figures(findings: Findings, only_curves: bool = False) -> dict[str, bytes]:
    """By file name."""
    files: dict[str, bytes] = {}
    with drawing():
        for name, figure in _figures(findings):
            files |= files_of(name, figure)
            if only_curves:
                break
    return files


def metric_file(metric: str) -> str:
    return f"metric-{slug(metric)}"


def _figures(findings: Findings) -> Iterator[tuple[str, Figure]]:
    rankings = [ranking for ranking in findings.rankings if ranking.scored][:MOST_ENVS]
    profiled = [findings.overall] if findings.overall else rankings
    styles = styles_of([row.name for each in (*rankings, *profiled) for row in _drawn(each)])
    wanted = {metric_file(metric): (metric, metric) for metric in findings.metrics}
    if findings.is_evaluated:
        wanted = {
            "curves": ("", findings.quantity),
            "training": (TRAINING, TRAINING_RETURN),
            **wanted,
        }
    else:
        wanted = {"curves": (TRAINING, TRAINING_RETURN), **wanted}
    for name, (key, quantity) in wanted.items():
        is_solvable = not key and not findings.score
        shown = [
            _panel(r, r.logged[key] if key else r.curves, quantity, is_solvable) for r in rankings
        ]
        if shown := [panel for panel in shown if panel.curves]:
            yield name, curve_figure(shown, styles)
    if rankings:
        yield "scores", _scores(rankings, styles, findings.quantity)
        yield "profiles", _profiles(profiled, styles)
    if varied := [ranking for ranking in rankings if ranking.effects]:
        yield "effects", _effects(varied, findings.quantity)
    if crossed := [ranking for ranking in varied if _is_crossed(ranking)]:
        yield "heat-map", _heat_maps(crossed)


def _drawn(ranking: Ranking) -> list[Row]:
    return ranking.scored[:MOST_CELLS]


def _panel(
    ranking: Ranking, curves: Mapping[str, Curves], quantity: str, is_solvable: bool
) -> Panel:
    named = {row.name: curves[row.label] for row in _drawn(ranking) if row.label in curves}
    return Panel(ranking.env, quantity, named, ranking.rows[0].solved_at if is_solvable else None)


def _scores(rankings: list[Ranking], styles: Mapping[str, Style], quantity: str) -> Figure:
    tallest = max(len(_drawn(ranking)) for ranking in rankings)
    figure, axes_list = panels(len(rankings), 1 + 0.32 * tallest)
    for axes, ranking in zip(axes_list, rankings, strict=True):
        rows = _drawn(ranking)
        for index, row in enumerate(rows):
            # Spread out, so that equal scores do not hide each other.
            heights = index + np.linspace(-0.25, 0.25, len(row.scores) + 2)[1:-1]
            colour = styles[row.name]["color"]
            axes.plot(row.scores, heights, "o", color=colour, alpha=0.6, markersize=4, mew=0)
            if row.ci_low is not None:
                axes.plot([row.ci_low, row.ci_high], [index, index], color="black", linewidth=1)
            axes.plot(row.iqm, index, "|", color="black", markersize=14)
        names = [short(r.name, 24) + (f"\n({r.failed} failed)" if r.failed else "") for r in rows]
        axes.set_yticks(range(len(rows)), names)
        axes.locator_params(axis="x", nbins=4)
        axes.set(title=short(ranking.env), xlabel=short(quantity), ylim=(len(rows) - 0.5, -0.5))
    return figure


def _profiles(rankings: list[Ranking], styles: Mapping[str, Style]) -> Figure:
    figure, axes_list = panels(len(rankings), 3.2)
    levels = np.linspace(-0.01, 1.01, 256)
    for axes, ranking in zip(axes_list, rankings, strict=True):
        for row in _drawn(ranking)[: len(COLOURS)]:
            shares = statistics.profile(ranking.normalised[row.label], levels)
            axes.step(levels, shares, gid=row.name, **styles[row.name])
        axes.set(title=short(ranking.env, 40), ylim=(-0.02, 1.02))
        axes.set(xlabel="Normalised score", ylabel="Share of runs that score higher")
    add_legend(figure)
    return figure


def _effects(rankings: list[Ranking], quantity: str) -> Figure:
    """A row for each environment, on one scale, so that the steepest factor matters most."""
    across = min(4, max(len(ranking.effects) for ranking in rankings))
    figure, axes_list = panels(across * len(rankings), 2.4, across if across > 1 else 2)
    for index, ranking in enumerate(rankings):
        row = axes_list[index * across :][:across]
        effects = sorted(ranking.effects[:across], key=lambda effect: effect.factor)
        for axes in row[len(effects) :]:
            axes.remove()
        for axes, effect in zip(row, effects, strict=False):
            places, means = range(len(effect.levels)), [level.mean for level in effect.levels]
            axes.plot(places, means, "o-" if effect.is_numeric else "o", color=COLOURS[0])
            for place, level in enumerate(effect.levels):
                if level.low is not None:
                    axes.plot([place] * 2, [level.low, level.high], color=COLOURS[0], linewidth=1)
            _label(axes.xaxis, [level.value for level in effect.levels])
            axes.sharey(row[0])
            axes.autoscale(axis="y")
            axes.set(title=short(ranking.env), xlabel=effect.factor, xlim=(-0.4, len(means) - 0.6))
        row[0].set_ylabel(short(quantity))
    return figure


def _is_crossed(ranking: Ranking) -> bool:
    sizes = [len(effect.levels) for effect in ranking.effects[:2]]
    return len(sizes) == 2 and max(sizes) <= _MOST_LEVELS


def _heat_maps(rankings: list[Ranking]) -> Figure:
    """The mean score by the two factors that matter most."""
    figure, axes_list = panels(len(rankings), 2.8)
    for axes, ranking in zip(axes_list, rankings, strict=True):
        across, up = sorted(ranking.effects[:2], key=lambda e: (-len(e.levels), e.factor))
        xs, ys = ([level.value for level in effect.levels] for effect in (across, up))
        factors, cells = factors_of(ranking.scored), dict[tuple[str, str], list[Any]]()
        for row, x, y in zip(
            ranking.scored, factors[across.factor], factors[up.factor], strict=True
        ):
            cells.setdefault((x, y), []).append(row.mean)
        means = np.array([[np.mean(cells.get((x, y), np.nan)) for x in xs] for y in ys])
        shades = axes.pcolormesh(means, cmap="cividis").norm(means)
        for (y, x), mean in np.ndenumerate(means):
            if np.isfinite(mean):
                colour = "black" if shades[y, x] > 0.55 else "white"
                axes.text(x + 0.5, y + 0.5, as_text(mean), ha="center", va="center", color=colour)
        _label(axes.xaxis, xs, 0.5)
        _label(axes.yaxis, ys, 0.5)
        axes.set(title=short(ranking.env), xlabel=across.factor, ylabel=up.factor)
    return figure


def _label(axis: Any, values: list[str], offset: float = 0) -> None:
    stride = -(-len(values) // _MOST_LEVELS)
    is_crowded = axis.axis_name == "x" and sum(map(len, values[::stride])) > 24
    places = np.arange(len(values))[::stride] + offset
    axis.set_ticks(places, [short(each, 16) for each in values[::stride]], rotation=30 * is_crowded)
