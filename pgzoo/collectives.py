"""torch.distributed's collective calls, in forms that notice every rank's death.

Gloo misses a death that falls in the middle of a send, and waits out its whole timeout. These wait
in short spells, and try the connections in between.
"""

import ctypes
import pickle
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed

_SPELL = timedelta(seconds=0.5)
_UNUSED_TAG = 1


def add_up(tensor: Tensor, group: Any) -> None:
    if tensor.is_cpu:
        _finish(distributed.all_reduce(tensor, group=group, async_op=True), group)
    else:  # NCCL keeps its own watch, and gives up for good after one spell
        distributed.all_reduce(tensor, group=group)


def broadcast(value: object, group: Any) -> Any:
    """Rank 0's value."""
    (box,) = _boxes([value], group)
    _finish(distributed.broadcast(box, 0, group, async_op=True), group)
    return _opened(box)


def gather(value: object, group: Any) -> list[Any]:
    """Each rank's value, on rank 0. The others get none."""
    (box,) = _boxes([value], group)
    boxes = [torch.empty_like(box) for _ in range(0 if group.rank() else group.size())]
    _finish(distributed.gather(box, boxes or None, 0, group, async_op=True), group)
    return [_opened(each) for each in boxes]


def scatter(values: Sequence[object], group: Any) -> Any:
    """This rank's own out of rank 0's values."""
    boxes = _boxes([None] if group.rank() else values, group)
    own = torch.empty_like(boxes[0])
    _finish(distributed.scatter(own, None if group.rank() else boxes, 0, group, True), group)
    return _opened(own)


def _boxes(values: Sequence[object], group: Any) -> list[Tensor]:
    """The values as bytes, padded to the longest on any rank. Unpickling ignores the padding."""
    pickles = [pickle.dumps(value) for value in values]
    size = torch.tensor(max(map(len, pickles)))
    _finish(distributed.all_reduce(size, distributed.ReduceOp.MAX, group, async_op=True), group)
    return [torch.frombuffer(bytearray(p.ljust(int(size))), dtype=torch.uint8) for p in pickles]


def _opened(box: Tensor) -> Any:
    return pickle.loads(box.numpy().data)


def _finish(work: Any, group: Any) -> None:
    lost = None
    try:
        while not _ends_soon(work):
            if lost:  # only after one more spell, since a rank may leave once its share is done
                raise lost
            lost = _lost_connection(group)
    finally:
        if not work.is_completed():
            # Freeing the group would wait for the work, so it is never freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(group))
    work.wait()


def _ends_soon(work: Any) -> bool:
    with suppress(RuntimeError):
        work.wait(_SPELL)
    return bool(work.is_completed())


def _lost_connection(group: Any) -> RuntimeError | None:
    """Asking a rank for a message that it never sends fails if that rank has gone."""
    try:
        for rank in set(range(group.size())) - {group.rank()}:
            distributed.irecv(torch.empty(1), rank, group, _UNUSED_TAG)
    except RuntimeError as error:
        return error
    return None
