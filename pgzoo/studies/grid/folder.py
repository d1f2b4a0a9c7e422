"""A study's folder: `study.json`, and an ordinary run for each seed of each cell."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from pgzoo.base.errors import Refused, blame
from pgzoo.base.names import user_path
from pgzoo.base.options import Option
from pgzoo.planning.config import Settings, read_toml
from pgzoo.run_folder.files import replace_text
from pgzoo.run_folder.manifest import read_manifest, require_format
from pgzoo.run_folder.migrations import FORMER_DEFAULTS, with_implied
from pgzoo.run_folder.provenance import OBJECTS
from pgzoo.run_folder.summary import STUDY_INDEX
from pgzoo.studies.grid.cells import Cell, Grid, Skipped
from pgzoo.studies.grid.design import Design
from pgzoo.studies.grid.identity import comparable, fingerprint
from pgzoo.studies.grid.labels import printable, slug

FORMAT = 2
MAX_RUNS = 20_000
_MOST_COMMANDS = 20
# A run settles these for itself when they are left open, and writes down what it chose.
LEFT_OPEN = {"threads": "none", "compile": "auto", "device": "auto"}


@dataclass(frozen=True)
class Entry:
    """A cell, as the folder remembers it."""

    folder: str
    label: str
    env: str
    settings: Settings
    code: str
    solved_at: float | None
    seeds: list[int]
    format: int = FORMAT
    """In format 1, `code` covers only the code that was given, and runs did not record theirs."""
    grid: str = ""
    """Shared by the cells of the latest grid that held it."""


class StudyFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = user_path(path)
        self.entries: list[Entry] = []
        self.skipped: list[Skipped] = []
        self.commands: list[str] = []
        """Those that added its cells."""
        self.reference: str | None = None
        self.metrics: list[str] = []
        """With `reference`, what the latest command asked its report to show."""
        if (self.path / STUDY_INDEX).is_file():
            with blame(Refused, f"'{self.path / STUDY_INDEX}' is damaged"):
                self._read()

    def grid_of(self, design: Design) -> Grid | None:
        """A study of format 1 keeps the defaults that it had, so that its command carries it on."""
        if not (old := [entry for entry in self.entries if entry.format == 1]):
            return None
        grid = Grid(design.with_defaults(FORMER_DEFAULTS), curves=True)
        options = design.request.registry.options()
        today = grid.cells
        grid.cells = [next(_as_stored(cell, old, options), cell) for cell in today]
        if any(new is not then for new, then in zip(today, grid.cells, strict=True)):
            grid.notes.append(
                f"'{self.path}' was begun by pgzoo 0.1.0. Its cells keep the settings that they "
                "had, wherever you give none. For today's defaults, choose a new --out."
            )
        return grid

    def entry_for(self, cell: Cell, seeds: Sequence[int]) -> Entry:
        """A cell keeps its folder even if another grid gives it another label."""
        solved_at = getattr(cell.plan.env.maker, "reward_threshold", None)
        name = f"{slug(f'{cell.label} {cell.env}')}-{cell.fingerprint}"
        new = Entry(name, cell.label, cell.env, cell.settings, cell.code, solved_at, [*seeds])
        for old in self.entries:
            code = cell.loaded[OBJECTS] if old.format == 1 else new.code
            if old.code == code and comparable(old.settings) == comparable(cell.settings):
                return replace(new, folder=old.folder, code=code, format=old.format)
        return new

    def run_path(self, entry: Entry, seed: int) -> Path:
        return self.path / entry.folder / f"seed-{seed}"

    def require_usable(self) -> None:
        path = self.path
        if (path / STUDY_INDEX).is_file() or not path.exists():
            return
        if path.is_file() or any(not each.name.startswith(".") for each in path.iterdir()):
            raise Refused(f"'{path}' already exists, and is not a study. Choose another --out.")

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Create the folder if need be, and keep any second process out."""
        from pgzoo.run_folder.writer import locked

        self.require_usable()
        create(self.path)
        with locked(self.path, "study"):
            if (self.path / STUDY_INDEX).is_file():
                self._read()  # another process may have written it since
            else:
                self._write()
            yield

    def add(
        self, grid: Grid, seeds: Sequence[int], solved_at: Mapping[str, float], command: str
    ) -> list[Entry]:
        """Record the cells before any trains, so that a run which never starts is missed."""
        added = [self.entry_for(cell, seeds) for cell in grid.cells]
        digest = fingerprint(sorted(entry.folder for entry in added))
        added = [
            replace(e, solved_at=solved_at.get(e.env, e.solved_at), grid=digest) for e in added
        ]
        entries = {entry.folder: entry for entry in self.entries}
        for entry in added:
            earlier = entries[entry.folder].seeds if entry.folder in entries else []
            entries[entry.folder] = replace(entry, seeds=sorted({*earlier, *seeds}))
        self.entries, self.skipped = list(entries.values()), grid.skipped
        self.commands = [*dict.fromkeys([*self.commands, command])][-_MOST_COMMANDS:]
        self._write()
        return added

    def remember(self, reference: str | None, metrics: Sequence[str]) -> None:
        self.reference, self.metrics = reference, [*metrics]
        self._write()

    def _write(self) -> None:
        index = {
            "format": FORMAT,
            "cells": [asdict(entry) for entry in self.entries],
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "commands": self.commands,
            "reference": self.reference,
            "metrics": self.metrics,
        }
        replace_text(self.path / STUDY_INDEX, json.dumps(index, indent=2) + "\n")

    def _read(self) -> None:
        index = json.loads((self.path / STUDY_INDEX).read_bytes())
        require_format(self.path, index["format"], FORMAT)
        self.entries = [
            Entry(
                cell["folder"],
                printable(cell["label"]),
                printable(cell["env"]),
                dict(cell["settings"]),
                printable(cell["code"]),
                None if cell["solved_at"] is None else float(cell["solved_at"]),
                [int(seed) for seed in cell["seeds"]],
                int(cell.get("format", 1)),
                str(cell.get("grid", "")),
            )
            for cell in index["cells"]
        ]
        if not all(re.fullmatch(r"[\w-]+", entry.folder) for entry in self.entries):
            raise ValueError("a cell's folder must be a plain name")
        self.commands = [*map(printable, index.get("commands", []))]
        self.reference = index.get("reference") and printable(index["reference"])
        self.metrics = [*map(str, index.get("metrics", []))]
        self.skipped = [
            Skipped(*(printable(each[key]) for key in ("label", "env", "reason")))
            for each in index["skipped"]
        ]


def config_in_cell(run: Path, entry: Entry) -> Settings | None:
    """The run's settings: empty if it has none yet, and None if they are no longer its cell's.

    `pgzoo resume --steps` changes them, for example, and so does a resume on edited code.
    """
    try:
        config = read_toml(run / "config.toml")
    except Refused:
        return {}
    config.pop("seed", None)
    left_open = {key: value for key, value in LEFT_OPEN.items() if entry.settings.get(key) == value}
    if comparable(config | left_open) != comparable(entry.settings):
        return None
    with suppress(Refused, OSError, ValueError, LookupError, TypeError):  # the report says so
        if (
            entry.format > 1
            and (loaded := read_manifest(run)["loaded"])
            and fingerprint(loaded) != entry.code
        ):
            return None
    return config


def default_path(*words: str) -> Path:
    """The same for the same command, so that running it again continues it."""
    return Path("studies", "-".join(map(slug, dict.fromkeys(words)))[:100])


def create(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refused(f"Cannot create '{path}': {error.strerror}.") from error


def _as_stored(
    cell: Cell, entries: Sequence[Entry], options: Mapping[str, Option]
) -> Iterator[Cell]:
    """The cell with its namesake's values for what was left open, if that makes the two equal."""
    for entry in (each for each in entries if (each.label, each.env) == (cell.label, cell.env)):
        stored = with_implied(entry.settings)
        left_open = cell.plan.derived & stored.keys()
        plan = cell.plan.with_options(**{n: options[n].parse(stored[n]) for n in left_open})
        plan = plan if plan.options["native_envs"] else replace(plan, native_env=None)
        if comparable((then := replace(cell, plan=plan)).settings) == comparable(entry.settings):
            yield then
