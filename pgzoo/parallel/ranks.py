"""How torchrun's ranks talk. Rank 0 gives orders, and all ranks carry them out together."""

import atexit
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, cast

import torch
from torch import Tensor, distributed

from pgzoo.base.errors import PgzooError, RunFailed, blame, describe
from pgzoo.parallel import collectives
from pgzoo.parallel.launch import rank_count
from pgzoo.parallel.processes import pack

# Rank 0 may compile, evaluate or save for long. If it dies, the others know at once.
_WAIT_FOR_ORDERS = timedelta(days=1)

_mid_order = False
"""Whether the ranks are at work, and so deaf to a new order. It stays set if that work fails."""


class Ranks:
    """What ranks do together. Each must make the same calls in the same order."""

    def __init__(self, timeout: float, device: str) -> None:
        self.count, self.index = rank_count(), 0
        self._timeout = timeout
        self._failure: RuntimeError | None = None
        if self.count > 1:
            self.index = distributed.get_rank()
            with self._in_contact():
                self._group = collectives.group_for(device, timeout)

    def add_up(self, tensor: Tensor) -> Tensor:
        """In place, and with the same bits on every rank."""
        if self.count > 1:
            with self._in_contact():
                collectives.add_up(tensor, self._group, self._timeout)
        return tensor

    def exchange(self, numbers: Sequence[float] | Tensor) -> Tensor:
        """Each rank's numbers, `[ranks, N]`."""
        table = torch.zeros(self.count, len(numbers), dtype=torch.float64)
        table[self.index] = torch.as_tensor(numbers, dtype=torch.float64)
        return self.add_up(table)

    def collect(self, value: object) -> list[Any]:
        """Each rank's value, on rank 0. The others get none."""
        if self.count == 1:
            return [value]
        with self._in_contact():
            return collectives.gather(value, self._group)

    def deal(self, values: Sequence[object]) -> Any:
        """This rank's own out of rank 0's values."""
        if self.count == 1:
            return values[0]
        with self._in_contact():
            return collectives.scatter(values, self._group)

    @contextmanager
    def _in_contact(self) -> Iterator[None]:
        try:
            if self._failure is not None:
                raise self._failure
            yield
        except RuntimeError as error:
            self._failure = error
            raise RunFailed(
                f"Lost contact with another rank, which may have ended or been silent for "
                f"{self._timeout:g} seconds (--rank-timeout). The last checkpoint is intact. "
                f"torch reports {describe(error)}"
            ) from error


@contextmanager
def all_ranks(order: Callable[[dict[str, Any], ExitStack], object]) -> Iterator[None]:
    """On rank 0: the other ranks call `order` while this one runs the block.

    They give it a dict and a stack that last as long as the run.
    """
    global _mid_order
    if rank_count() > 1:
        message = pack(order)
        _mid_order = True
        _broadcast(message)
    yield
    _mid_order = False


@dataclass
class _End:
    result: object = None
    error: BaseException | None = None


def lead_or_follow[Result](work: Callable[[], Result]) -> Result:
    if _mid_order:
        raise RunFailed("The ranks lost each other in an earlier run. Start torchrun again.")
    # It serves every run of a script: a second one would find the first one's addresses.
    if not distributed.is_initialized():
        with blame(RunFailed, "The ranks could not meet"):
            distributed.init_process_group("gloo", timeout=_WAIT_FOR_ORDERS)
        atexit.register(_leave)
    try:
        return cast(Result, _follow()) if distributed.get_rank() else _lead(work)
    finally:
        if _mid_order:
            _leave()  # which is how the others learn of it


def _leave() -> None:
    collectives.group_for.cache_clear()
    if distributed.is_initialized():
        distributed.destroy_process_group()


def _lead[Result](work: Callable[[], Result]) -> Result:
    end = _End(error=RunFailed("Rank 0 failed."))
    try:
        result = work()
        end = _End(result)
        return result
    except (PgzooError, KeyboardInterrupt) as error:
        end = _End(error=error)
        # When a rank dies, torchrun signals the rest, which must not hide why the run ended.
        if _mid_order and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: None)
            if isinstance(error, KeyboardInterrupt) and isinstance(error.__context__, RunFailed):
                raise error.__context__ from None
        raise
    finally:
        if not _mid_order:
            with suppress(RunFailed):
                _broadcast(pack(end))


def _follow() -> object:
    global _mid_order
    _mid_order = True
    kept: dict[str, Any] = {}
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            # torchrun signals every rank, and rank 0 needs the others in order to save.
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        while True:
            with _named():
                order = pickle.loads(_broadcast(b""))
                if isinstance(order, _End):
                    break
                order(kept, stack)
    _mid_order = False
    if order.error is not None:
        raise order.error
    return order.result


@contextmanager
def _named() -> Iterator[None]:
    try:
        with blame(RunFailed, "Could not follow rank 0"):
            yield
    except PgzooError as error:
        raise type(error)(f"Rank {os.environ['RANK']}: {error}") from error


def _broadcast(message: bytes) -> bytes:
    try:
        return cast(bytes, collectives.broadcast(message, distributed.group.WORLD))
    except RuntimeError as error:
        raise RunFailed("Another rank has ended. The last checkpoint is intact.") from error
