"""The columns of a study's tables, as text. The terminal and every file format share them."""

from collections.abc import Callable, Iterable, Sequence

from pgzoo.studies.report.leaderboard import OVERALL, Ranking, Row

Sheet = list[list[str]]
"""A header and then the rows."""


def figure(value: float | None) -> str:
    """Three significant digits or more, in few characters."""
    if value is None:
        return "-"
    if 100 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def count(value: float | None) -> str:
    if value is None or value < 1000:
        return figure(value)
    return f"{value / 1e6:.3g}M" if value >= 999_500 else f"{value / 1e3:.3g}k"


def span(low: float | None, high: float | None, form: Callable[[float], str] = figure) -> str:
    return "-" if low is None or high is None else f"{form(low)} to {form(high)}"


_COLUMNS: dict[str, Callable[[Row], str]] = {
    "Cell": lambda row: row.name,
    "Seeds": lambda row: str(row.seeds),
    "Failed": lambda row: str(row.failed),
    "Cut": lambda row: str(row.cut or "-"),
    "No update": lambda row: str(row.no_update or "-"),
    "Mean": lambda row: figure(row.mean),
    "IQM": lambda row: figure(row.iqm),
    "95% interval": lambda row: span(row.ci_low, row.ci_high),
    "Worst": lambda row: figure(row.worst),
    "Seeds solved": lambda row: "-" if row.solved is None else str(row.solved),
    "Steps to solve": lambda row: count(row.steps_to_solve),
    "Seconds to solve": lambda row: figure(row.seconds_to_solve),
    "Steps/s": lambda row: count(row.steps_per_second),
    "P(beats leader)": lambda row: "-" if row.p_improvement is None else f"{row.p_improvement:.2f}",
    "Mean less leader's": lambda row: span(row.difference_low, row.difference_high),
    "Verdict": lambda row: row.verdict or "-",
}
SCORES = ("Seeds", "Failed", "Cut", "No update", "Mean", "IQM", "95% interval", "Worst")
SPEED = ("Seeds solved", "Steps to solve", "Seconds to solve", "Steps/s")
AGAINST_LEADER = ("P(beats leader)", "Mean less leader's", "Verdict")


def sheet_of(ranking: Ranking, names: Iterable[str] = (*SCORES, *SPEED, *AGAINST_LEADER)) -> Sheet:
    """Leaves out the columns that are empty in every row."""
    columns = [[name, *map(_COLUMNS[name], ranking.rows)] for name in ("Cell", *names)]
    kept = [columns[0], *(column for column in columns[1:] if set(column[1:]) != {"-"})]
    for column in kept if ranking.reference else ():
        column[0] = column[0].replace("leader", "reference")
    return [list(line) for line in zip(*kept, strict=True)]


def effect_sheet(ranking: Ranking) -> Sheet:
    """Each level of each factor, or nothing."""
    lines = [
        [
            f"{effect.factor}={level.value}",
            figure(level.mean),
            "base" if level.difference is None else figure(level.difference),
            span(level.difference_low, level.difference_high),
            "-" if level.difference is None else "yes" if level.is_clear else "no",
        ]
        for effect in ranking.effects
        for level in effect.levels
    ]
    return [["Factor", "Mean", "Effect", "95% interval", "Clear"], *lines] if lines else []


def what_matters(ranking: Ranking) -> str:
    moves = [
        f"{effect.factor} by {figure(effect.spread)}"
        + ("" if any(level.is_clear for level in effect.levels) else " (which may be luck)")
        for effect in ranking.effects
    ]
    return (
        f"From worst level to best, the mean moves with {', and with '.join(moves)}."
        if moves
        else ""
    )


def info_sheet(ranking: Ranking, most: int) -> Sheet:
    """The environment's own numbers, or nothing."""
    keys = [*dict.fromkeys(key for row in ranking.rows for key in row.info)][:most]
    lines = [[row.name, *(figure(row.info.get(key)) for key in keys)] for row in ranking.rows]
    return [["Cell", *keys], *lines] if keys else []


def title_of(ranking: Ranking) -> str:
    if ranking.env == OVERALL:
        return f"{OVERALL}, normalised from 0 to 1"
    rows = ranking.rows
    steps = _shared([row.settings.get("steps") for row in rows])
    solved_at = _shared([row.solved_at for row in rows])
    budget = f", {steps:,} steps" if isinstance(steps, int) else ""
    level = f", solved at {figure(solved_at)}" if isinstance(solved_at, float) else ""
    return ranking.env + budget + (f", by {ranking.score}" if ranking.score else "") + level


def _shared(values: Sequence[object]) -> object:
    return values[0] if all(value == values[0] for value in values) else None
