"""Joins one rank's gradient with those of the others.

It is an operator, so that traced and compiled steps repeat it like any other.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

_combine: Callable[[Tensor], Tensor] = torch.clone


def pooled(gradient: Tensor) -> Tensor:
    """Outside `pooling`, as when a step is tried on a spare learner, the gradient stays its own."""
    joined: Tensor = torch.ops.pgzoo.pooled.default(gradient)
    return joined


@contextmanager
def pooling(combine: Callable[[Tensor], Tensor]) -> Iterator[None]:
    global _combine
    before, _combine = _combine, combine
    try:
        yield
    finally:
        _combine = before


_library: Any = torch.library.Library("pgzoo", "FRAGMENT")  # type: ignore[no-untyped-call]
_library.define("pooled(Tensor gradient) -> Tensor")
_library.impl("pooled", lambda gradient: _combine(gradient), "CompositeExplicitAutograd")
