"""A report's three figures: learning curves, every seed's score, and performance profiles."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from pgzoo.studies import statistics
from pgzoo.studies.report.canvas import drawing, files_of, panels, short
from pgzoo.studies.report.leaderboard import Findings, Ranking

MOST_ENVS = 12
MOST_CELLS = 10  # in a panel, which is as many as there are colours

Colours = Mapping[str, str]


def draw_figures(findings: Findings) -> dict[str, bytes]:
    """By file name."""
    rankings = [ranking for ranking in findings.rankings if ranking.scored][:MOST_ENVS]
    if not rankings:
        return {}
    profiled = [findings.overall] if findings.overall else rankings
    labels = sorted({label for ranking in (*rankings, *profiled) for label in _drawn(ranking)})
    # A label keeps its colour in every panel, unless there are too many for that.
    colours = (
        {label: f"C{i}" for i, label in enumerate(labels)} if len(labels) <= MOST_CELLS else {}
    )
    with drawing():
        return {
            **files_of("curves", _curves(rankings, colours)),
            **files_of("scores", _scores(rankings, colours, findings.greedy)),
            **files_of("profiles", _profiles(profiled, colours)),
        }


def _drawn(ranking: Ranking) -> list[str]:
    return [row.label for row in ranking.scored[:MOST_CELLS]]


def _curves(rankings: list[Ranking], colours: Colours) -> Figure:
    figure, axes_list = panels(len(rankings), 3.8)
    for axes, ranking in zip(axes_list, rankings, strict=True):
        lines = {}
        for index, label in enumerate(_drawn(ranking)):
            if label in ranking.curves:
                steps, curves = ranking.curves[label]
                colour = colours.get(label, f"C{index}")
                axes.fill_between(
                    steps, *statistics.iqm_band(curves), color=colour, alpha=0.15, lw=0
                )
                (lines[label],) = axes.plot(steps, statistics.iqm_curve(curves), color=colour)
        level = ranking.rows[0].solved_at
        if level is not None and statistics.is_near(level, *axes.get_ylim()):
            axes.axhline(level, color="grey", linestyle=":", linewidth=1)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set(title=short(ranking.env, 50), xlabel="Steps", ylabel="Training return")
        _legend(axes, lines)
    return figure


def _scores(rankings: list[Ranking], colours: Colours, greedy: bool) -> Figure:
    tallest = max(len(_drawn(ranking)) for ranking in rankings)
    figure, axes_list = panels(len(rankings), 1 + 0.4 * tallest)
    for axes, ranking in zip(axes_list, rankings, strict=True):
        rows = ranking.scored[:MOST_CELLS]
        for index, row in enumerate(rows):
            # Spread out, so that equal scores do not hide each other.
            heights = index + np.linspace(-0.25, 0.25, len(row.scores) + 2)[1:-1]
            colour = colours.get(row.label, f"C{index}")
            axes.plot(row.scores, heights, "o", color=colour, alpha=0.6, markersize=4, mew=0)
            if row.ci_low is not None:
                axes.plot([row.ci_low, row.ci_high], [index, index], color="black", linewidth=1)
            axes.plot(row.iqm, index, "|", color="black", markersize=14)
        names = [short(r.label) + (f"\n({r.failed} failed)" if r.failed else "") for r in rows]
        axes.set_yticks(range(len(rows)), names)
        score = "Greedy return" if greedy else "Final training return"
        score = short(ranking.score) if ranking.score else score
        axes.set(title=short(ranking.env, 40), xlabel=score, ylim=(len(rows) - 0.5, -0.5))
    return figure


def _profiles(rankings: list[Ranking], colours: Colours) -> Figure:
    figure, axes_list = panels(len(rankings), 3.8)
    levels = np.linspace(-0.01, 1.01, 256)
    for axes, ranking in zip(axes_list, rankings, strict=True):
        lines = {}
        for index, label in enumerate(_drawn(ranking)):
            shares = statistics.profile(ranking.normalised[label], levels)
            (lines[label],) = axes.step(levels, shares, color=colours.get(label, f"C{index}"))
        axes.set(title=short(ranking.env, 50), ylim=(-0.02, 1.02))
        axes.set(xlabel="Normalised score", ylabel="Share of runs that score higher")
        _legend(axes, lines)
    return figure


def _legend(axes: Any, lines: Mapping[str, Any]) -> None:
    """Below the panel, where it hides no curve."""
    if lines:
        legend = axes.legend(
            lines.values(),
            ["-"] * len(lines),
            loc="upper center",
            bbox_to_anchor=(0.5, -0.18),
            ncols=2,
        )
        for text, label in zip(legend.get_texts(), lines, strict=True):
            text.set_text(short(label))  # given directly, one that starts with "_" would be dropped
