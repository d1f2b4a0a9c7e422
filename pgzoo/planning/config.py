"""Settings from keywords, flags and TOML files, brought into one form."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.base.names import keyword, user_path
from pgzoo.base.run_options import ALIASES, LISTS

MAX_FILE_BYTES = 1 << 20

# The settings that can name code to import.
CODE_SETTINGS = ("env", "eval_env", "wrappers", "train_wrappers", "plugins", "demos")
# After a Python file's path: a name in it, perhaps with arguments.
NAME_IN_FILE = r":[^:(]+(?:\(.*\))?"

# Stands in a saved config for a value that exists only as a Python object.
PYTHON_OBJECT = "<python object>"

Settings = dict[str, Any]


def normalise(raw: Mapping[str, Any]) -> Settings:
    """The same settings under their Python names, with lists for those that repeat."""
    settings: Settings = {}
    for key, value in raw.items():
        name = ALIASES.get(keyword(key), keyword(key))
        if name in settings:
            raise Refused(f"'{name}' is set twice, the second time as '{key}'. Keep one.")
        if name in LISTS and not isinstance(value, list | tuple):
            value = [] if value is None else [value]
        settings[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return settings


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Refused(f"'{path}' is larger than the limit of 1 MiB for a settings file.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise Refused(f"Cannot read '{path}': {error.strerror}.") from error
    except UnicodeError as error:
        raise Refused(f"'{path}' is not UTF-8 text. Save it again as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused(f"'{path}' is not valid TOML: {error}.") from error


def beside(folder: Path, settings: Settings) -> Settings:
    """The settings, with each Python file that lies in `folder` named by its full path."""

    def locate(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [locate(item) for item in value]
        found = (
            re.fullmatch(rf"(.+?\.py)({NAME_IN_FILE})?", value) if isinstance(value, str) else None
        )
        if found and (file := folder / user_path(found[1])).is_file():
            return f"{file.resolve()}{found[2] or ''}"
        return value

    return settings | {key: locate(settings[key]) for key in CODE_SETTINGS if key in settings}
