"""A run's metrics as curves, read a line at a time and thinned to what a picture can show."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

TRAINING, EVALUATION, SECONDS = "recent_return", "eval_return", "seconds"
_MOST_ROWS = 250  # besides those with an evaluation


@dataclass
class Series:
    steps: list[float] = field(default_factory=list)
    values: list[float] = field(default_factory=list)


def read_series(run: Path, wanted: Collection[str] = ()) -> dict[str, Series]:
    """By key. Only the returns, the evaluations and the `wanted` keys are filled.

    `SECONDS` is the training time at each evaluation.
    """
    lines, timings = _thinned(run)
    rows = json.loads(b"[%s]" % b",".join(lines))  # one call is much faster than many
    for row, timing in zip(rows, timings, strict=True):
        if EVALUATION in row or SECONDS in wanted:
            row[SECONDS] = json.loads(timing)[SECONDS]
    found = {key: Series() for key in set().union(*rows)}
    for key, series in found.items():
        if key in (TRAINING, SECONDS, *wanted) or key.startswith("eval_"):
            for row in rows:
                if (value := row.get(key)) is not None and math.isfinite(value):
                    series.steps.append(float(row["steps"]))
                    series.values.append(float(value))
    return found


def _thinned(run: Path) -> tuple[list[bytes], list[bytes]]:
    """Evenly spaced lines of both logs, with every evaluation and the last."""
    size, stride, kept, passed = (run / "metrics.jsonl").stat().st_size, 0, [], []
    with (run / "metrics.jsonl").open("rb") as metrics, (run / "timing.jsonl").open("rb") as times:
        for index, pair in enumerate(zip(metrics, times, strict=False)):
            stride = stride or 1 + size // (len(pair[0]) * _MOST_ROWS)
            passed = [pair] if index % stride and b'"eval_return"' not in pair[0] else []
            if not passed:
                kept.append(pair)
    return [line for line, _ in kept + passed], [timing for _, timing in kept + passed]
