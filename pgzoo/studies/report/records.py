"""Reads runs and studies as plain data, and pools the runs that differ only in their seed."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym

from pgzoo.base.errors import Refused, blame
from pgzoo.base.info import numbers_in
from pgzoo.base.names import dashed, keyword, suggest, user_path
from pgzoo.base.specs import KINDS
from pgzoo.planning.config import CODE_SETTINGS, PYTHON_OBJECT, Settings, read_toml
from pgzoo.run_folder.manifest import read_manifest
from pgzoo.run_folder.provenance import ENVIRONMENT, Loaded
from pgzoo.run_folder.series import Series, read_series
from pgzoo.run_folder.summary import STUDY_INDEX, failure_of, runs_and_studies
from pgzoo.studies.grid.cells import Skipped
from pgzoo.studies.grid.folder import (
    LEFT_OPEN,
    MAX_RUNS,
    Entry,
    StudyFolder,
    config_in_cell,
)
from pgzoo.studies.grid.identity import comparable, fingerprint
from pgzoo.studies.grid.labels import (
    describe,
    differences,
    env_label,
    plain_word,
    printable,
    short_names,
)

_OTHER_CODE = ("wrappers", "train_wrappers", "init", "demos")
_NO_EFFECT = ("log_every", "eval_every", "interim_episodes", "checkpoint_every", *LEFT_OPEN)


@dataclass
class Run:
    path: Path
    seed: int
    finished: bool = False
    failure: str = ""
    """Why it failed; for a finished run, why an earlier attempt did."""
    eval_return: float | None = None
    train_return: float | None = None
    info: dict[str, float] = field(default_factory=dict)
    cut_episodes: int = 0
    no_update: bool = False
    speed: float | None = None
    loaded: list[Loaded] = field(default_factory=list)
    series: dict[str, Series] = field(default_factory=dict)
    steps: int = 0
    seconds: float = 0
    versions: dict[str, str] = field(default_factory=dict)
    preset: str = "none"


@dataclass
class Pool:
    label: str
    env: str
    settings: Settings
    code: str
    solved_at: float | None
    runs: list[Run]
    factory: str = ""
    """A digest of the Python function that made its environment, if one did."""
    grid: str = ""
    """The same for the cells of one command, whose labels name all that it varied."""


def names_of(pools: Sequence[Pool]) -> dict[str, str]:
    """By label."""
    parts = {str(p.settings.get(key)) for p in pools for key in ("algo", *map(keyword, KINDS))}
    return short_names({pool.label: None for pool in pools}, parts)


class Records:
    def __init__(self, metrics: Sequence[str] = ()) -> None:
        """`metrics` are read beside the returns."""
        self.metrics, self.commands = [*dict.fromkeys(metrics)], list[str]()
        self.is_designed = True
        """Whether every run is from a study, whose labels name all that was varied."""
        self.skipped: list[Skipped] = []
        self.notes: list[str] = []
        self._pools: dict[str, Pool] = {}
        self._seen: set[Path] = set()

    @classmethod
    def find(cls, paths: Iterable[str | os.PathLike[str]], metrics: Sequence[str] = ()) -> Records:
        """Everything in these runs, studies and folders of them."""
        records = cls(metrics)
        found = [folder for path in paths for folder in _search(user_path(path))]
        if len(found) > MAX_RUNS:
            raise Refused(f"There are {len(found):,} runs here, and the limit is {MAX_RUNS:,}.")
        for folder in sorted(found, key=lambda folder: not (folder / STUDY_INDEX).is_file()):
            if (folder / STUDY_INDEX).is_file():
                study = StudyFolder(folder)
                records.add_study(study, study.entries)
            else:
                records.add_run(folder)
        if missing := records.missing_metrics():
            raise Refused(missing[0])
        return records

    def missing_metrics(self) -> list[str]:
        """Says which metrics no run has logged, and forgets them."""
        known = sorted({k for pool in self._pools.values() for r in pool.runs for k in r.series})
        missing = [name for name in self.metrics if name not in known]
        self.metrics = [name for name in self.metrics if name in known]
        return [
            printable(
                f"--metric: no run has logged '{name}'.{suggest(name, known)} "
                f"They have: {', '.join(known[:30]) or 'none'}."
            )
            for name in missing
        ]

    def add_study(self, study: StudyFolder, entries: Sequence[Entry]) -> None:
        self.commands += study.commands
        self.skipped += [skipped for skipped in study.skipped if skipped not in self.skipped]
        for entry in entries:
            pool = Pool(entry.label, entry.env, entry.settings, entry.code, entry.solved_at, [])
            pool.grid = entry.grid or str(study.path)
            for seed in entry.seeds:
                path = study.run_path(entry, seed)
                if (config := config_in_cell(path, entry)) is None:
                    self.add_run(path)
                elif self._is_new(path):
                    pool.runs.append(_read_run(path, seed, self.metrics))
                    pool.settings = config or pool.settings
            self._merge(pool)
            if (
                entry.format == 1
                and len({bool(run.loaded) for run in pool.runs if run.finished}) > 1
            ):
                self.notes.append(
                    f"{entry.label} on {entry.env} has seeds from pgzoo 0.1.0 beside later ones. "
                    "For seeds of one version alone, choose a new --out."
                )

    def add_run(self, path: Path) -> None:
        if not self._is_new(path):
            return
        try:
            with blame(Refused, "Its config is damaged"):
                settings = read_toml(path / "config.toml")
                seed, algo, env = int(settings.pop("seed")), settings["algo"], str(settings["env"])
                name = Path(env).name if ".py:" in env else env
                if env == PYTHON_OBJECT:
                    with suppress(OSError, ValueError, KeyError):
                        name = json.loads((path / "result.json").read_bytes())["env"]
                label = env_label(name, settings)
        except Refused as error:
            self.notes.append(printable(f"Left out '{path}'. {error}"))
            return
        self.is_designed = False
        solved_at = getattr(gym.registry.get(env), "reward_threshold", None)
        run = _read_run(path, seed, self.metrics)
        code = fingerprint(run.loaded) if run.loaded else ""
        factory = str(run.loaded[-1].get(ENVIRONMENT, "")) if run.loaded else ""
        self._merge(Pool(printable(algo), label, settings, code, solved_at, [run], factory))

    def pools(self) -> list[Pool]:
        """With one run for each seed, and labels that tell the pools of an environment apart."""
        namesakes: dict[str, list[Pool]] = {}
        repeats = 0
        _number_factories(self._pools.values())
        for pool in self._pools.values():
            by_seed: dict[int, Run] = {}
            for run in sorted(pool.runs, key=lambda run: (not run.finished, not run.failure)):
                by_seed.setdefault(run.seed, run)
            repeats += len(pool.runs) - len(by_seed)
            pool.runs = [by_seed[seed] for seed in sorted(by_seed)]
            namesakes.setdefault(pool.label, []).append(pool)
        if repeats:
            self.notes.append(f"{repeats:,} of the runs repeat another's seed. A seed counts once.")
        for pools in namesakes.values():
            _tell_apart(pools)
        _tell_grids_apart(self._pools.values())
        _mark_edited_code(self._pools.values())
        return list(self._pools.values())

    def _is_new(self, path: Path) -> bool:
        count = len(self._seen)
        self._seen.add(path.resolve())
        return len(self._seen) > count

    def _merge(self, pool: Pool) -> None:
        if pool.runs:
            first = self._pools.setdefault(
                fingerprint([pool.env, comparable(pool.settings), pool.code]), pool
            )
            if first is not pool:
                first.runs += pool.runs


def _search(top: Path) -> Iterator[Path]:
    yield from (found := [*runs_and_studies(top)])
    if not found:
        why = "holds no run or study" if top.is_dir() else "is not a folder"
        raise Refused(f"'{top}' {why}.")


def _read_run(path: Path, seed: int, metrics: Sequence[str]) -> Run:
    run = Run(path, seed, failure=printable(failure_of(path)))
    if not (path / "result.json").exists():
        with suppress(Refused, OSError, ValueError, LookupError, TypeError):
            run.loaded = [*map(dict, read_manifest(path)["loaded"])]
            run.series = read_series(path, metrics)
        return run
    try:
        with blame(Refused, f"'{path}' is damaged"):
            manifest = read_manifest(path)
            run.loaded = [*map(dict, manifest["loaded"])]
            run.versions = {str(k): str(v) for k, v in manifest.get("versions", {}).items()}
            run.preset = printable(manifest.get("preset", "none"))
            result = json.loads((path / "result.json").read_bytes())
            # A `resume --steps` of pgzoo 0.1.0 that was killed has left an earlier end's result.
            may_be_stale = manifest["format"] == 1 and not result.get("stopped_early", True)
            if may_be_stale and result["steps"] < read_toml(path / "config.toml").get("steps", 0):
                return run
            run.eval_return = _finite(result["eval_return"])
            run.train_return = _finite(result["train_return"])
            run.info = {printable(key): n for key, n in numbers_in(result.get("info")).items()}
            run.cut_episodes = int(result.get("cut_episodes", 0))
            run.no_update = result.get("updates") == 0
            seconds = _finite(result["train_seconds"])
            run.speed = _finite(result["steps"] / seconds) if seconds else None
            run.steps, run.seconds = int(result["steps"]), seconds or 0
            run.series = read_series(path, metrics)
            run.finished = True
    except Refused as error:
        run.failure = printable(error)
    return run


def _finite(value: Any) -> float | None:
    if value is not None and not math.isfinite(value):
        raise ValueError(f"it holds {value}")
    return None if value is None else float(value)


def _number_factories(pools: Iterable[Pool]) -> None:
    """Two functions of one name make two environments, whose scores do not compare."""
    namesakes: dict[str, list[str]] = {}
    for pool in (pool for pool in pools if pool.factory):
        known = namesakes.setdefault(pool.env, [])
        known += [pool.factory] if pool.factory not in known else []
        pool.env = f"{pool.env} #{known.index(pool.factory) + 1}".removesuffix(" #1")


def _tell_grids_apart(pools: Iterable[Pool]) -> None:
    """Name each setting that two commands held at unlike values, or it would pass for an effect."""
    alike: dict[object, list[Pool]] = {}
    for pool in (pool for pool in pools if pool.grid):
        alike.setdefault((pool.env, pool.settings.get("algo")), []).append(pool)
    for group in alike.values():
        grids = [pool.grid for pool in group]
        for name, values in differences([p.settings | _files(p) for p in group]).items():
            is_held = len({*zip(grids, values, strict=True)}) == len({*grids})
            if is_held and "-" not in values and name not in _NO_EFFECT:
                for pool, value in zip(group, values, strict=True):
                    word = describe(name, value)
                    if plain_word(word) not in map(plain_word, pool.label.split()):
                        pool.label += f" {word}"


def _tell_apart(pools: list[Pool]) -> None:
    """Lengthen a shared label by each setting that separates pools which it does not yet.

    Between environments only parts count. Options follow presets there, and the policy the space.
    """
    settings = [{**pool.settings, **_files(pool), "code": pool.code[:6] or "-"} for pool in pools]
    for name, values in differences(settings).items():
        anywhere = dashed(name) in KINDS and name != "policy"
        clashes = [(pool.label, anywhere or pool.env) for pool in pools]
        if len(set(zip(clashes, values, strict=True))) > len(set(clashes)):
            for pool, value in zip(pools, values, strict=True):
                if value != "-":
                    pool.label += f" {describe(name, value)}"


def _files(pool: Pool) -> Settings:
    return {key: value for key, value in comparable(pool.settings).items() if key in CODE_SETTINGS}


def _mark_edited_code(pools: Iterable[Pool]) -> None:
    """Two labels that differ in an option would hide that a plugin changed between them."""
    alike: dict[str, list[Pool]] = {}
    for pool in pools:
        parts = [
            pool.settings.get(key)
            for key in (*_OTHER_CODE, "lr_schedule", "native_envs", *map(keyword, KINDS))
        ]
        if pool.code:
            alike.setdefault(fingerprint([pool.env, parts]), []).append(pool)
    for group in alike.values():
        edited = len({pool.code for pool in group}) > 1
        for pool in group:
            mark = f" {describe('code', pool.code[:6])}"
            if edited and mark not in pool.label:
                pool.label += mark
