"""`--env-arg` values as people type them. The environment's signature settles what is unclear."""

import ast
import inspect
import json
import os
import re
import typing
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pgzoo.base.errors import Refused
from pgzoo.base.signatures import signature_of

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_TYPOGRAPHY = str.maketrans("−“”‘’", "-\"\"''")
_KINDS = (bool, int, float, str, tuple, list)


class Typed(str):
    """A value that has yet to be read."""


def split_arguments(args: Any) -> dict[str, Any]:
    """A mapping as it is, or `KEY=VALUE` texts."""
    if isinstance(args, Mapping):
        return dict(args)
    split = {}
    for item in args if isinstance(args, list | tuple) else [args]:
        key, equals, text = (piece.strip() for piece in str(item).partition("="))
        if not equals or not key:
            raise Refused(f"--env-arg takes KEY=VALUE, not '{item}'.")
        split[key] = Typed(text)
    return split


def read_arguments(
    args: Mapping[str, Any], maker: Any, defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """`defaults` are the arguments that an id is registered with."""
    parameters: Mapping[str, inspect.Parameter] = {}
    with suppress(TypeError, ValueError):
        parameters = signature_of(maker).parameters
    return {
        key: _read(key, value, _kind_of(parameters.get(key), defaults.get(key)))
        if isinstance(value, Typed)
        else value
        for key, value in args.items()
    }


def read_call(brackets: str, whole: str) -> tuple[list[Any], dict[str, Any]]:
    """The arguments in `(4, key=value)`. They are parsed, and never run."""

    def literal(node: ast.expr) -> Any:
        word = node.id.lower() if isinstance(node, ast.Name) else ""
        return _WORDS[word] if word in _WORDS else ast.literal_eval(node)

    with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        match ast.parse(f"f{brackets.translate(_TYPOGRAPHY)}", mode="eval").body:
            case ast.Call(ast.Name(), arguments, keywords) if all(each.arg for each in keywords):
                return [*map(literal, arguments)], {str(k.arg): literal(k.value) for k in keywords}
    raise Refused(
        f"The arguments of '{whole}' must be literals, such as Name(size=4, mode='zero'). Put text "
        "in quotes."
    )


def _kind_of(parameter: inspect.Parameter | None, registered: Any) -> type | None:
    """What the environment expects, by an annotation or else by a default."""
    annotation, default = (parameter.annotation, parameter.default) if parameter else (None, None)
    is_union = typing.get_origin(annotation) is typing.Union
    members = typing.get_args(annotation) if is_union else [annotation]
    named = re.findall(r"\w+", str([getattr(each, "__name__", each) for each in members]))
    annotated = [kind for kind in _KINDS if kind.__name__ in map(str.lower, named)]
    given = [kind for each in (registered, default) for kind in _KINDS if isinstance(each, kind)]
    return annotated[0] if len(annotated) == 1 else next(iter(given), None)


def _read(key: str, typed: str, kind: type | None) -> Any:
    text, word = typed.translate(_TYPOGRAPHY), typed.lower()

    def unclear(*meanings: str) -> Refused:
        spelled = " or ".join(f"{key}={meaning}" for meaning in meanings)
        return Refused(
            f"--env-arg {key}={typed} is ambiguous. Write {spelled}, "
            f"or '{key}={json.dumps(typed)}' for text."
        )

    if word in _WORDS:
        return _WORDS[word]
    if kind is str and not re.fullmatch(r"""-?(0|[1-9]\d*)(\.\d*[1-9])?|["'\[({].*""", text):
        return _as_text(typed)
    if word in _SWITCHES:
        if kind not in (bool, int):
            raise unclear(str(_SWITCHES[word]).lower())
        return _SWITCHES[word]
    thousands = re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text)
    if (thousands or re.fullmatch(r"[-+]?\d+,\d+", text)) and kind not in (tuple, list):
        if thousands and kind is int:
            return json.loads(text.replace(",", "").lstrip("+"))
        numbers = [text.replace(",", "")] * bool(thousands) + [text.replace(",", ".")] * (
            text.count(",") == 1
        )
        raise unclear(*numbers, f"[{text}]")
    if re.fullmatch(r"[-+]?(inf|infinity|nan)", text, re.IGNORECASE):
        return float(text)
    for read in (json.loads, ast.literal_eval):
        with (
            suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            if (value := read(text)) is not ...:
                return value
    if kind in (int, float) and re.match(r"[-+.]?\d", text):
        with suppress(ValueError):
            return kind(text)
        raise Refused(f"--env-arg {key} takes a plain number, not '{typed}'.")
    if re.fullmatch(r"\[.*\]|\{.*\}", text):
        raise unclear('["a", "b"] with its text in quotes')
    return _as_text(typed)


def _as_text(typed: str) -> str:
    """A shell leaves a `~` after `=` alone."""
    return os.path.expanduser(typed) if typed.startswith(("~/", "~\\")) else str(typed)  # noqa: PTH111
