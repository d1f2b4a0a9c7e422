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
    found: dict[str, Series] = {}
    kept = {TRAINING, SECONDS, *wanted}

    def take(line: bytes, timing: bytes) -> None:
        row = json.loads(line)
        if EVALUATION in row or SECONDS in wanted:
            row[SECONDS] = json.loads(timing)[SECONDS]
        for key in row.keys() - found.keys():
            found[key] = Series()
        for key in [k for k in row if k in kept or k.startswith("eval_")]:
            if row[key] is not None and math.isfinite(row[key]):
                found[key].steps.append(float(row["steps"]))
                found[key].values.append(float(row[key]))

    size, stride, passed = (run / "metrics.jsonl").stat().st_size, 0, None
    with (run / "metrics.jsonl").open("rb") as metrics, (run / "timing.jsonl").open("rb") as times:
        for index, (line, timing) in enumerate(zip(metrics, times, strict=False)):
            stride = stride or 1 + size // (len(line) * _MOST_ROWS)
            passed = (line, timing) if index % stride and b'"eval_return"' not in line else None
            if passed is None:
                take(line, timing)
    if passed:
        take(*passed)
    return found
