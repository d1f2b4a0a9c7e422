"""What goes to a worker and what comes back, with folders as their files' bytes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pgzoo.base.errors import RunFailed
from pgzoo.run_folder.files import replacing, writing
from pgzoo.studies.execution.tasks import News, Task

Files = dict[str, bytes]
"""By relative path, with `/` between its parts."""

# The folders of a worker's copy of the user's things.
MODULES, NAMED_FILES, WORKING_FOLDER = "modules", "files", "work"


@dataclass(frozen=True)
class Order:
    study: str
    ticket: str
    """Names this attempt at the task."""
    task: Task
    user_code: Files
    run: Files
    """What an earlier attempt left."""
    news_every: float | None
    """Seconds between news while it runs, or None if no one can hear."""


@dataclass(frozen=True)
class Returned:
    news: list[News]
    """All that was not sent ahead. The last is how the run ended."""
    run: Files


def files_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """Without locks, half-written files and caches."""
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in parts):
            yield "/".join(parts), path


def read_files(folder: Path) -> Files:
    return {name: path.read_bytes() for name, path in files_in(folder)}


def write_files(folder: Path, files: Files) -> None:
    """In the order in which a run writes them, so that a crash leaves one that can carry on."""
    inside = folder.resolve()
    for name in files:
        if "\0" in name or inside not in (inside / name).resolve().parents:
            raise RunFailed(f"The worker sent a file that would lie outside its run: {name!r}.")
    for name in sorted(files, key=_turn):
        path = (inside / name).resolve()
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(files[name])


def _turn(name: str) -> tuple[bool, ...]:
    return name == "result.json", name.startswith("checkpoints/"), name != "run.json"
