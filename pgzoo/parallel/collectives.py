"""torch.distributed's collective calls, in forms that notice every rank's death.

Gloo misses a death that falls in the middle of a send, and waits out its whole timeout. NCCL's
watchdog aborts the process with no message of ours. So these wait in short spells, and try the
connections in between.
"""

import ctypes
import os
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, distributed

_SPELL = 0.5  # seconds
_UNUSED_TAG = 1


@cache
def group_for(device: str, timeout: float) -> Any:
    """It lasts as long as the process, since NCCL's can be closed only by all ranks at once."""
    os.environ.setdefault("TORCH_NCCL_BLOCKING_WAIT", "1")  # which sends the watchdog away
    backend = "cpu:gloo,cuda:nccl" if device == "cuda" else "gloo"
    return distributed.new_group(None, timedelta(seconds=timeout), backend)


def add_up(tensor: Tensor, group: Any, timeout: float) -> None:
    work = distributed.all_reduce(tensor, group=group, async_op=True)
    if tensor.is_cpu:
        return _finish(work, group)
    try:
        return _finish(work, group, partial(_poll, deadline=time.monotonic() + timeout))
    except BaseException:
        group.abort()  # or NCCL's kernel would wait on the GPU for ever
        raise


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


def _sleep(work: Any) -> None:
    with suppress(RuntimeError):
        work.wait(timedelta(seconds=_SPELL))


def _poll(work: Any, deadline: float) -> None:
    """NCCL gives up for good if a wait times out."""
    if time.monotonic() > deadline:
        raise RuntimeError("NCCL's all_reduce timed out")
    until = time.monotonic() + _SPELL
    while not work.is_completed() and time.monotonic() < until:
        pass


def _finish(work: Any, group: Any, wait_a_spell: Callable[[Any], None] = _sleep) -> None:
    lost = None
    try:
        wait_a_spell(work)
        while not work.is_completed():
            if lost:  # only after one more spell, since a rank may leave once its share is done
                raise lost
            lost = _lost_connection(group)
            wait_a_spell(work)
    finally:
        if not work.is_completed():
            # Freeing the group would wait for the work, so it is never freed.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(group))
    work.wait()


def _lost_connection(group: Any) -> RuntimeError | None:
    """Asking a rank for a message that it never sends fails if that rank has gone."""
    try:
        for rank in set(range(group.size())) - {group.rank()}:
            distributed.irecv(torch.empty(1), rank, group, _UNUSED_TAG)
    except RuntimeError as error:
        return error
    return None
