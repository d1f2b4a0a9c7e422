"""Records a step, and makes sure that running the record is the same as running the step."""

import cProfile
import os
import pickle
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pgzoo.base.errors import describe
from pgzoo.base.seeds import own_streams
from pgzoo.base.tensors import quick_view
from pgzoo.compiler.agreement import outcome_of, storages_in
from pgzoo.compiler.assumptions import Assumptions, Ran
from pgzoo.compiler.program import NotCompilable, Program
from pgzoo.compiler.python_state import (
    first_change,
    reach,
    readable,
    state_of,
    tensors_in,
)
from pgzoo.compiler.recorder import Step, record
from pgzoo.compiler.steps import RecordedStep

_OUTSIDE_WORLD = {"_io", "io", "time", "datetime", "_socket", "_random", "_queue", os.name}


def capture(
    name: str,
    step: Step,
    root: object,
    make_arguments: Callable[[], Sequence[Tensor]],
) -> tuple[Program, Assumptions]:
    """`step` is really run, so its state under `root` must be a copy that can be spoiled."""
    with _explained(name), own_streams(0):
        arguments = make_arguments()
        with _python_left_alone(root):
            step(*arguments)
        program = record(step, make_arguments(), state_of(root))
        ran = _compare(program, step, root, make_arguments())
        return program, Assumptions(root, ran)


def require_no_python_state[Result](name: str, work: Callable[[], Result], root: object) -> Result:
    """Do work that is not recorded, but shares its state with a step that is."""
    with _explained(name), own_streams(0), _python_left_alone(root):
        return work()


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except NotCompilable as error:
        raise NotCompilable(
            f"{name} cannot be traced, because {error}", error.python_state
        ) from error
    except Exception as error:
        raise NotCompilable(f"{name} failed on a trial batch with {describe(error)}") from error


def _compare(program: Program, step: Step, root: object, arguments: Sequence[Tensor]) -> Ran:
    """On other data, the record must leave the same bits as the step itself."""
    state = state_of(root)
    traced, storages = RecordedStep(program, state), storages_in(state)
    traced.take([*map(quick_view, arguments)])
    ours = outcome_of(lambda: traced.run() or traced.outputs, storages)
    with _python_left_alone(root), _no_outside_calls() as ran:
        theirs = (*storages, *step(*arguments).values())
    for one, other in zip(ours, theirs, strict=True):
        if not torch.equal(one.nan_to_num(), other.nan_to_num()):
            raise NotCompilable("it does something different each time")
    return ran


@contextmanager
def _python_left_alone(root: object) -> Iterator[None]:
    before, generators = reach(root), _python_generators()
    # Assigning to `.data` keeps a tensor's identity, and moves its memory.
    homes = {path: (tensor, tensor.detach()) for path, tensor in tensors_in(before).items()}
    yield
    moved = (path for path, (now, then) in homes.items() if now.data_ptr() != then.data_ptr())
    if path := first_change(before, reach(root)) or next(moved, None):
        raise NotCompilable(f"it keeps state in Python, at {readable(path)}", readable(path))
    if generators != _python_generators():
        raise NotCompilable("it draws random numbers from NumPy or Python")


def _python_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))


@contextmanager
def _no_outside_calls() -> Iterator[Ran]:
    """A part that prints, writes a file or reads the clock expects to do so at every step."""
    found: list[str] = []
    ran: Ran = {}

    def watch(frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            ran[frame.f_code] = frame.f_globals.get("__name__")
        elif event == "c_call":
            module = function.__module__ or type(function.__self__).__module__
            if module in _OUTSIDE_WORLD or function in (print, input, breakpoint):
                found.append(function.__name__)

    profiler: Any = sys.getprofile()
    sys.setprofile(watch)
    try:
        yield ran
    finally:
        sys.setprofile(profiler if callable(profiler) else None)
        if isinstance(profiler, cProfile.Profile):
            profiler.enable()
    if found:
        raise NotCompilable(f"it calls {found[-1]}()")
