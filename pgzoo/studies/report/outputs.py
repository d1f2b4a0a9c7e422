"""A folder of tables and figures, which is replaced by the next and never by anything else."""

from collections.abc import Mapping
from pathlib import Path

from pgzoo.base.errors import Refused
from pgzoo.run_folder.files import replacing, writing
from pgzoo.studies.grid.folder import create

_MARK = ".pgzoo-output"


def require_output_folder(path: Path) -> None:
    if path.is_file() or (path.is_dir() and any(path.iterdir()) and not (path / _MARK).exists()):
        raise Refused(f"'{path}' holds files that are no earlier report. Choose another --out.")


def write_outputs(path: Path, files: Mapping[str, bytes]) -> None:
    require_output_folder(path)
    create(path)
    with writing(path):
        earlier = (path / _MARK).read_text("utf-8").splitlines() if (path / _MARK).exists() else []
        for stale in (each for each in path.iterdir() if each.name in {*earlier} - {*files}):
            stale.unlink()
        (path / _MARK).write_text("".join(f"{name}\n" for name in files), "utf-8")
    for name, content in files.items():
        with replacing(path / name) as file:
            file.write(content)
