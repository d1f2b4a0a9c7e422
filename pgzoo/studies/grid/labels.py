"""Names for cells and environments, and the settings that tell cells apart."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import takewhile
from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.base.names import dashed, suggest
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


def short_names(labels: Collection[str], parts: Collection[str] = ()) -> dict[str, str]:
    """Each label less the settings that all begin with. A user's own words stay.

    `parts` are the names of algorithms and parts, which stand alone in a label.
    """

    def is_shared(column: Sequence[str]) -> bool:
        return len({*column}) == 1 and ("=" in column[0] or column[0] in parts)

    words = [label.split() for label in labels]
    shared = len([*takewhile(is_shared, zip(*words, strict=False))])
    shared = shared if all(len(each) > shared for each in words) else 0
    return {label: label.split(maxsplit=shared)[-1] if shared else label for label in labels}


def reading_order(label: str) -> list[str | float]:
    """A key for sorting that puts `lr=3e-4` before `lr=1e-3`."""
    pieces = re.split(r"((?:(?<==)-)?\d+\.?\d*(?:e-?\d+)?)", label)
    return [float(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def find_label(given: object, labels: Collection[str]) -> str | None:
    """The label that `given` spells, whole or in the words that single it out."""

    def words(text: object) -> set[str]:
        return {
            plain_word(word) for word in re.split(r"\s+|,(?=[^\d\s])", dashed(str(text))) if word
        }

    if given is None:
        return None
    labels, wanted = [*dict.fromkeys(labels)], words(given)
    exact = [label for label in labels if label == given or wanted == words(label)]
    found = exact[:1] or [label for label in labels if wanted <= words(label)]
    if len(found) == 1:
        return found[0]
    names = short_names(labels)
    known = "; ".join(names[label] for label in (found or labels)[:12])
    if found:
        raise Refused(f"--reference '{printable(given)}' fits several cells: {known}.")
    hint = suggest(str(given), [*labels, *names.values()])
    raise Refused(f"--reference: no cell is called '{printable(given)}'.{hint} There are: {known}.")


def plain_word(word: str) -> str:
    """So that `lr=1e-3` is `lr=0.001`."""
    name, _, value = word.partition("=")
    try:
        return f"{name}={float(value)}"
    except ValueError:
        return word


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
