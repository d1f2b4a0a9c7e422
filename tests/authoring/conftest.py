import sys
import tomllib
from pathlib import Path

import pytest

from pgzoo.discovery.registration import loading_plugin


@pytest.fixture(autouse=True)
def forget_registered_parts():
    with loading_plugin():
        yield


@pytest.fixture
def install(monkeypatch):
    """Makes a package's folder look installed, as `pip install -e` would."""
    modules = []

    def install_folder(folder):
        project = tomllib.loads(Path(folder, "pyproject.toml").read_text())["project"]
        entries = project.get("entry-points", {}).get("pgzoo", {})
        module = project["name"].replace("-", "_")
        info = Path("site", f"{module}-1.2.dist-info")
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: 1.2\n")
        lines = [f"{name} = {target}" for name, target in entries.items()]
        (info / "entry_points.txt").write_text("\n".join(["[pgzoo]", *lines]))
        for path in (Path(folder).resolve(), info.parent.resolve()):
            monkeypatch.syspath_prepend(path)
        modules.append(module)

    yield install_folder
    for name in [name for name in sys.modules if name.partition(".")[0] in modules]:
        del sys.modules[name]
