"""Names as users type them: letter case and `-` against `_` do not matter."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path

from pgzoo.base.errors import Refused

# What other tools call things. Spelling alone would offer nothing for these, or `cpu` for `gpu`.
SYNONYMS = {"gpu": "cuda", "learning-rate": "lr", "total-timesteps": "steps", "n-envs": "envs"}


def dashed(name: str) -> str:
    return name.strip().lower().replace("_", "-")


def keyword(name: str) -> str:
    return dashed(name).replace("-", "_")


def flag(name: str) -> str:
    return f"--{dashed(name)}"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the nearest known name, or nothing."""
    by_dashed = {dashed(candidate): candidate for candidate in known}
    nearest = get_close_matches(SYNONYMS.get(dashed(name), dashed(name)), by_dashed, n=1)
    return f" Did you mean '{by_dashed[nearest[0]]}'?" if nearest else ""


def match(name: object, known: Iterable[str], what: str) -> str:
    """The known name that `name` spells."""
    known = list(known)
    for candidate in known:
        if dashed(candidate) == dashed(str(name)):
            return candidate
    hint = " Only pgzoo compare takes a list." if "," in str(name) else suggest(str(name), known)
    raise Refused(f"Unknown {what} '{name}'.{hint} Known: {', '.join(known)}.")


def match_kind(name: str, plurals: Mapping[str, str]) -> str:
    """The singular that `name` spells, in either number."""
    singulars = {plural: kind for kind, plural in plurals.items()}
    return singulars[match(plurals.get(dashed(name), name), singulars, "kind")]


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. `Path.expanduser` would raise for a name that merely begins with it."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
