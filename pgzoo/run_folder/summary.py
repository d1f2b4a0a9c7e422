"""Stored runs as plain data, for `pgzoo list runs` and `pgzoo show RUN`."""

import json
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from pgzoo.base.errors import Refused, blame
from pgzoo.planning.config import read_toml
from pgzoo.run_folder.manifest import read_manifest, without_folders
from pgzoo.run_folder.series import TRAINING, Series, read_series

STUDY_INDEX = "study.json"
_DEEPEST_SEARCH = 4  # folders below one that was named


def runs_and_studies(top: Path) -> Iterator[Path]:
    for name, children, files in os.walk(top):
        folder = Path(name)
        children[:] = sorted(child for child in children if not child.startswith("."))
        if STUDY_INDEX in files or "run.json" in files:
            children.clear()
            yield folder
        elif len(folder.parts) - len(top.parts) >= _DEEPEST_SEARCH:
            children.clear()


def failure_path(run: Path) -> Path:
    """Where a study says why. It is beside the run, which can fail before it has a folder."""
    return run.parent / f"{run.name}.failed.txt"


def failure_of(run: Path) -> str:
    try:
        return failure_path(run).read_text("utf-8", "replace").strip() or "Unknown."
    except OSError:
        return ""


def summary_of(run: Path) -> dict[str, Any]:
    """Its `status` is "finished", "unfinished" or, in a study, "failed"."""
    with blame(Refused, f"'{run}' is damaged"):
        config, manifest = read_toml(run / "config.toml"), read_manifest(run)
        ended = (run / "result.json").exists()
        result = json.loads((run / "result.json").read_bytes()) if ended else {}
        curve = Series() if ended else training_curve(run)
        failure = "" if ended else failure_of(run)
        latest = {
            "steps": int(max(curve.steps, default=0)),
            "train_return": next(reversed(curve.values), None),
        }
        return {
            "algo": str(config["algo"]),
            "env": without_folders(config["env"]),
            "seed": int(config["seed"]),
            "eval_return": None,
            **latest,
            **result,
            "run_dir": run,
            "status": "finished" if ended else "failed" if failure else "unfinished",
            "failure": failure,
            "written": datetime.fromtimestamp((run / "run.json").stat().st_mtime).isoformat(
                " ", "seconds"
            ),
            "preset": manifest.get("preset", "none"),
            "versions": manifest.get("versions", {}),
            "config": config,
        }


def training_curve(run: Path) -> Series:
    try:
        return read_series(run).get(TRAINING, Series())
    except OSError, ValueError:
        return Series()
