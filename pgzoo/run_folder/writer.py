"""Writes a run folder. A lock keeps any second process out."""

import json
import math
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pgzoo.base.errors import Refused, RunFailed, blame
from pgzoo.planning.config import read_toml
from pgzoo.planning.plan import Plan
from pgzoo.run_folder import checkpoint
from pgzoo.run_folder.events import Result
from pgzoo.run_folder.files import replace_text, replacing, writing
from pgzoo.run_folder.manifest import (
    FORMAT,
    config_settings,
    config_text,
    manifest_of,
    read_manifest,
)
from pgzoo.run_folder.provenance import Loaded, data_read_by, differences, loaded_by

LOGS = ("metrics.jsonl", "timing.jsonl")
_LOCK = ".lock"


def checkpoint_path(run: Path, name: str) -> Path:
    return run / "checkpoints" / f"{name}.npz"


def require_unused(path: Path) -> None:
    """Refuse a place that holds anything but the debris of a run that never began."""
    with blame(Refused, "Cannot use this --out"):
        names = {child.name for child in path.iterdir()} if path.is_dir() else set()
        debris = {_LOCK, "run.json", ".run.json.partial", ".config.toml.partial"}
        taken = path.is_file() or bool(names - (debris if _LOCK in names else set()))
    if taken:
        resume = " To continue it, use pgzoo resume." if (path / "run.json").exists() else ""
        raise Refused(f"'{path}' already exists, and is not empty. Choose another --out.{resume}")


@contextmanager
def locked(run: Path, what: str = "run") -> Iterator[None]:
    lock = FileLock(run / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise Refused(
            f"Another process is writing the {what} '{run}'. Wait for it to end."
        ) from None
    except OSError as error:
        raise Refused(f"Cannot write in '{run}': {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()


def make_folder(plan: Plan, out: Path | None) -> Path:
    """`out`, or a new folder under `runs/`."""
    try:
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
            return out
        env = re.sub(r"[^\w-]+", "-", plan.env.name.rpartition(":")[2]).strip("-")[:60]
        stem = f"{plan.algo}-{env}-{time.strftime('%Y%m%d-%H%M%S')}"
        for attempt in count(1):
            path = Path("runs", stem if attempt == 1 else f"{stem}-{attempt}")
            with suppress(FileExistsError):
                path.parent.mkdir(exist_ok=True)
                path.mkdir()
                break
            if not path.parent.is_dir():
                raise Refused("'runs' is a file, so no run can go under it. Choose an --out.")
    except OSError as error:
        raise Refused(f"Cannot create '{error.filename}': {error.strerror}.") from error
    return path


class RunWriter:
    """The caller holds the lock. `log_sizes` are those of the checkpoint that is being resumed."""

    def __init__(
        self, path: Path, plan: Plan, log_sizes: Mapping[str, int], loaded: Loaded | None = None
    ) -> None:
        """`loaded` is from a study, which has already worked it out for the run's cell."""
        self.path, self._plan = path, plan
        began = (path / "config.toml").exists()
        self._manifest = read_manifest(path) if began else manifest_of(plan)
        if not log_sizes:  # nothing is left of what an earlier attempt learned
            self._manifest["loaded"] = []
        elif not self._manifest["loaded"]:
            self._manifest["loaded"] = [{"pgzoo": "format 1"}]
        self.changed: list[str] = []
        """What has changed since the run last loaded it."""
        if began and any(
            read_toml(path / "config.toml").get(k) != config_settings(plan)[k]
            for k in ("steps", "stop_at")
        ):
            with writing(path):
                (path / "result.json").unlink(missing_ok=True)  # it describes an earlier end
        if not began:
            self._note(loaded or loaded_by(plan))
        replace_text(path / "config.toml", config_text(plan))
        if began:  # only now, since a format also says how to read the config
            self._note(loaded or loaded_by(plan))
        with writing(path):
            (path / "checkpoints").mkdir(exist_ok=True)
            self._logs = {name: (path / name).open("ab", buffering=0) for name in LOGS}
            for name, log in self._logs.items():
                # Rows past the checkpoint are about to be written again.
                log.seek(log.truncate(min(log.tell(), log_sizes.get(name, 0))))
        self._best = -math.inf
        with suppress(OSError, checkpoint.Damaged):
            best = checkpoint.read(checkpoint_path(path, "best"), ["eval_return", "score"])
            self._best = best.get("score", best["eval_return"])

    def log(self, row: Mapping[str, float | None], seconds: float) -> None:
        timing = {"steps": row["steps"], "seconds": round(seconds, 4)}
        for (name, log), content in zip(self._logs.items(), (row, timing), strict=True):
            line, size = f"{json.dumps(content)}\n".encode(), log.tell()
            with writing(self.path / name):
                if log.write(line) != len(line):
                    log.truncate(size)  # half a row would make the whole file unreadable
                    raise OSError("the disk is full")

    def save(self, state: Mapping[str, Any]) -> None:
        with writing(self.path):
            for log in self._logs.values():
                os.fsync(log.fileno())
            (self.path / "result.json").unlink(missing_ok=True)  # it describes an earlier end
        sizes = {name: log.tell() for name, log in self._logs.items()}
        self._write("latest", {**state, "log_sizes": sizes}, checkpoint_path(self.path, "previous"))

    def save_if_best(self, score: float, state: Mapping[str, Any]) -> None:
        if score >= self._best:
            self._best = score
            self._write("best", {"score": score, **state})

    def note_changed_data(self) -> None:
        self._note(self._manifest["loaded"][-1] | data_read_by(self._plan))

    def finish(self, result: Result) -> None:
        content = {key: value for key, value in asdict(result).items() if key != "run_dir"}
        replace_text(self.path / "result.json", json.dumps(content, indent=2) + "\n")

    def close(self) -> None:
        for log in self._logs.values():
            log.close()

    def _note(self, loaded: Loaded) -> None:
        history = self._manifest["loaded"]
        self.changed = differences(history[-1], loaded) if history else []
        if self.changed or not history:
            history.append(loaded)
            manifest = self._manifest | {"format": FORMAT}
            replace_text(self.path / "run.json", json.dumps(manifest, indent=2) + "\n")

    def _write(self, name: str, state: Mapping[str, Any], keep_old_as: Path | None = None) -> None:
        with (
            blame(RunFailed, "Could not save the run"),
            replacing(checkpoint_path(self.path, name), keep_old_as) as file,
        ):
            checkpoint.write(file, state)
