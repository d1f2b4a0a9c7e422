"""Opens a run folder. It is data: nothing is imported just because the folder names it."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pgzoo.base.errors import Refused, blame
from pgzoo.base.names import dashed, match, user_path
from pgzoo.base.shell import quoted
from pgzoo.parts.spaces import Spaces
from pgzoo.planning.config import NAME_IN_FILE, PYTHON_OBJECT, normalise
from pgzoo.planning.plan import Plan
from pgzoo.planning.planner import make_plan
from pgzoo.planning.request import Layer, Request
from pgzoo.run_folder import checkpoint
from pgzoo.run_folder.manifest import config_settings, read_manifest, without_folders
from pgzoo.run_folder.migrations import migrate_config, migrate_trainers
from pgzoo.run_folder.space_data import describe_spaces, restore_spaces, without_bounds
from pgzoo.run_folder.writer import checkpoint_path

CHECKPOINTS = ("latest", "previous", "best")
_OF_THE_TASK = ("env", "env_args", "wrappers", "train_wrappers", "eval_env", "eval_env_args")
_REGISTER_AGAIN = "Register its parts again, or give their file with --plugin."


class SavedRun:
    """`command` is what the user is doing with it, such as "resume", for the fixes in errors."""

    def __init__(self, path: str | os.PathLike[str], command: str) -> None:
        self.path = user_path(path)
        path = os.fspath(path)
        self._command, self._trains = f"pgzoo {command} {quoted(path)}", command != "eval"
        if not os.path.isfile(self.path / "run.json"):  # noqa: PTH113 (Path's may raise)
            why = "it has no run.json" if os.path.lexists(self.path) else "there is no such folder"
            raise Refused(f"'{path}' is not a pgzoo run: {why}.")
        with blame(Refused, f"'{self.path / 'run.json'}' is damaged"):
            self._manifest = read_manifest(self.path)
            self.format: int = self._manifest["format"]
            self._spaces = restore_spaces(self._manifest["spaces"])
            self._plugins = {p["name"]: p["package"] for p in self._manifest["plugins"]}
        config = Layer.read(self.path / "config.toml")
        self.config = Layer(migrate_config(config.settings, self.format), config.origin)

    def plan(
        self, given: Mapping[str, Any], needs_env: bool = True, any_bounds: bool = False
    ) -> Plan:
        """The run's plan, under the settings that the user has `given` again.

        With `any_bounds`, the observations may have other bounds, as held-out data often has.
        """
        given = {
            key: value for key, value in normalise(given).items() if value not in (None, [], ())
        }
        stored = dict(self.config.settings)
        if self._code_not_given(given, needs_env):
            raise Refused(
                "This run used code that pgzoo does not import on a folder's word. If you trust "
                f"it, name it again:\n{self.command(needs_env)}"
            )
        stored.pop("plugins", None)
        if not self._trains:
            stored.pop("train_wrappers", None)
        request = Request(given, Layer(stored, self.config.origin))
        self._require_plugins(request)
        plan = make_plan(request, None if needs_env else self._spaces, begun=True)
        self._require_same_spaces(plan.spaces, any_bounds)
        return replace(plan, spaces=self._spaces)

    def require_same_task(self, plan: Plan) -> None:
        """Code that is named again may have moved, but must be the same environment."""
        then, now = self.config.settings, config_settings(plan)
        for key in (*_OF_THE_TASK, "native_envs"):
            old, new = (without_folders(settings.get(key, [])) for settings in (then, now))
            if old != new and PYTHON_OBJECT not in f"{old}{new}":
                raise Refused(
                    f"This run was trained with {key} = {old}, not {new}. Its config and metrics "
                    "would no longer describe it, so start a new run."
                )

    def command(self, needs_env: bool = True) -> str:
        """The whole command line, with the code that must be named again."""
        return f"{self._command} {quoted(*self._code_not_given({}, needs_env))}".strip()

    def checkpoint_name(self, name: str) -> str | None:
        """The file to read for a name, or None if the run has saved nothing yet."""
        name = match(name, CHECKPOINTS, "checkpoint")
        present = [each for each in CHECKPOINTS if checkpoint_path(self.path, each).exists()]
        if name in present:
            return name
        if name == "latest":
            # A run killed between the two renames of a save has only its previous checkpoint.
            return "previous" if "previous" in present else None
        raise Refused(
            f"'{self.path}' has no {name} checkpoint. It has: {', '.join(present) or 'none'}."
        )

    def read(self, name: str, keys: Collection[str] | None = None) -> dict[str, Any]:
        path = checkpoint_path(self.path, name)
        with blame(Refused, f"Cannot read '{path}'"), suppress(checkpoint.Damaged):
            state = checkpoint.read(path, keys)
            migrate_trainers(state.get("trainers"))
            return state
        fix = "No older checkpoint is whole."
        for other in ("previous", "latest"):
            with suppress(OSError, checkpoint.Damaged):
                steps = checkpoint.read(checkpoint_path(self.path, other), ["tally"])["tally"][
                    "steps"
                ]
                fix = f"The one from step {steps:,} is whole. Add: --checkpoint {other}"
        raise Refused(f"'{path}' is damaged: it does not match its checksum. {fix}")

    def _code_not_given(self, given: Mapping[str, Any], needs_env: bool) -> list[str]:
        """The flags for what the config would import, or cannot hold."""
        stored = self.config.settings
        named = {"plugin": stored.get("plugins", [])} if "plugins" not in given else {}
        for key in ("env", "eval_env", "wrappers", "train_wrappers") if needs_env else ():
            values = value if isinstance(value := stored.get(key, []), list) else [value]
            is_used = key != "train_wrappers" or self._trains
            if is_used and key not in given and any(map(_is_code, values)):
                named[dashed(key).removesuffix("s")] = values
        return [
            word
            for name, values in named.items()
            for value in values
            for word in (f"--{name}", _as_now(str(value)))
        ]

    def _require_plugins(self, request: Request) -> None:
        registry = request.registry
        try:
            request.mix(self._spaces.tags).parts()
        except Refused as error:
            # Parts are what a run needs. Its list of plugins only explains why one is missing.
            errors = {
                plugin.name: plugin.error for plugin in registry.plugins if not plugin.disabled
            }
            for name, package in self._plugins.items():
                if errors.get(name) != "":
                    how = (
                        f"Install and enable the package '{package}'."
                        if package
                        else _REGISTER_AGAIN
                    )
                    raise Refused(
                        f"This run needs the plugin '{name}'. {errors.get(name) or how}"
                    ) from error
            raise

    def _require_same_spaces(self, spaces: Spaces, any_bounds: bool) -> None:
        stored, found = self._manifest["spaces"], describe_spaces(spaces)
        for side in ("observation", "action"):
            shape = without_bounds if any_bounds and side == "observation" else dict
            if shape(found[side]) != shape(stored[side]):
                then, now = (getattr(each, f"{side}_space") for each in (self._spaces, spaces))
                raise Refused(
                    f"The environment's {side} space is {now}, but the run was trained on {then}."
                )
        if found["mask"] != stored["mask"]:
            then, now = (s.masks.name if s.masks else "none" for s in (self._spaces, spaces))
            raise Refused(f"The environment's action mask is {now}, but the run's was {then}.")


def _as_now(name: str) -> str:
    """A project may have moved since the run, and taken its files along."""
    path, bare = (re.sub(f"{NAME_IN_FILE}$", "", each) for each in (name, without_folders(name)))
    has_moved = not os.path.isfile(path) and os.path.isfile(bare)  # noqa: PTH113
    return without_folders(name) if has_moved else name.replace(PYTHON_OBJECT, "FILE.py:NAME")


def _is_code(value: object) -> bool:
    return bool(re.match(r"[^(]*:|.*\.py:", str(value))) or value == PYTHON_OBJECT
