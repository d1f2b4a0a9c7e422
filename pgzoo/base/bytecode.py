"""What a function's code refers to."""

import dis
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from types import CodeType


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and classes inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def globals_in(code: CodeType) -> list[str]:
    """Not the attributes that share their names."""
    steps = (step for each in nested_code(code) for step in dis.get_instructions(each))
    return [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]


def imports_in(code: CodeType, package: str = "") -> Iterator[str]:
    """Names that may be of modules which it imports, inside its functions too."""
    for each in nested_code(code):
        if dis.opmap["IMPORT_NAME"] in each.co_code[::2]:
            steps = [step for step in dis.get_instructions(each) if step.opname != "EXTENDED_ARG"]
            for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
                if step.opname == "IMPORT_NAME":
                    with suppress(ImportError):  # it is relative, and in no package
                        yield (module := resolve_name("." * level.argval + step.argval, package))
                        yield from (f"{module}.{member}" for member in members.argval or ())
