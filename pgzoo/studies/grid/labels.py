"""Names for cells and environments, and the settings that tell cells apart."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pgzoo.base.names import dashed
from pgzoo.base.options import show
from pgzoo.base.specs import KINDS
from pgzoo.run_folder.manifest import without_folders

LONGEST_LABEL = 200


def printable(text: object) -> str:
    """One line, with no character that a terminal or a file format would act on."""
    return "".join(c if c.isprintable() else " " for c in str(text)).strip()


def slug(text: str) -> str:
    """Part of a folder's name, safe on any system."""
    return re.sub(r"[^A-Za-z0-9]+", "-", text)[:60].strip("-") or "x"


def describe(name: str, value: object) -> str:
    """A setting in a label. A part's name speaks for itself, unless it is "none"."""
    text = show(value)
    return text if dashed(name) in KINDS and text != "none" else f"{dashed(name)}={text}"


def env_label(name: str, settings: Mapping[str, Any]) -> str:
    """With other arguments an environment is another task, whose scores do not compare."""
    words = [name, *map(str, settings.get("env_args", []))]
    held_out = [without_folders(settings["eval_env"])] if "eval_env" in settings else []
    held_out += map(str, settings.get("eval_env_args", []))
    return printable(" ".join([*words, *["scored on"] * bool(held_out), *held_out]))


def differences(settings: Sequence[Mapping[str, Any]]) -> dict[str, list[str]]:
    """Each setting that is not the same in all, with its values; "-" where it is not in use."""
    names = dict.fromkeys(name for each in settings for name in each)
    values = {n: [printable(show(each.get(n, "-"))) for each in settings] for n in names}
    ordered = sorted(names, key=lambda name: (name != "algo", dashed(name) not in KINDS))
    return {name: values[name] for name in ordered if len(set(values[name])) > 1}
