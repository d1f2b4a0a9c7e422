"""Carries a run on in its folder. The caller holds the folder's lock."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from pgzoo.planning.plan import Plan
from pgzoo.run_folder.provenance import Loaded
from pgzoo.run_folder.reader import SavedRun
from pgzoo.run_folder.writer import RunWriter, checkpoint_path


def reopening(
    folder: Path, checkpoint: str = "latest", loaded: Loaded | None = None
) -> tuple[Callable[[Plan], RunWriter], dict[str, Any]]:
    """What `Session.run` takes. The state is empty if the folder has no checkpoint yet."""
    saved = SavedRun(folder, "resume") if (folder / "config.toml").exists() else None
    name = saved and saved.checkpoint_name(checkpoint)
    state = saved.read(name) if saved and name else {}

    def reopen(plan: Plan) -> RunWriter:
        latest = checkpoint_path(folder, "latest")
        if name == "previous" and latest.exists():
            latest.replace(checkpoint_path(folder, "set-aside"))
        return RunWriter(folder, plan, state.get("log_sizes", {}), loaded)

    return reopen, state
