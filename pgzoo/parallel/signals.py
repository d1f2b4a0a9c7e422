"""Holds Ctrl-C, SIGTERM and SIGHUP back until the run can be saved."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterable
from typing import Any, Self
from weakref import WeakSet

from pgzoo.parallel.watchdog import ENDING_SIGNALS, GRACE_SECONDS, stand_down

_in_use: WeakSet[Any] = WeakSet()  # pgzoo's own handlers
_mask = threading.local()


def handle(handler: Any, numbers: Iterable[int] = ENDING_SIGNALS) -> dict[int, Any]:
    """Returns the handlers before it. A hang-up that is ignored, as under nohup, stays so."""
    previous = {}
    for number in numbers:
        before = signal.getsignal(number)
        if before != signal.SIG_IGN or number in (signal.SIGINT, signal.SIGTERM):
            previous[number] = signal.signal(number, handler)
            _in_use.add(handler)
    return previous


def _before_fork() -> None:
    """Or a signal that reaches the child at once would meet our handler, and be lost."""
    _mask.before = signal.pthread_sigmask(signal.SIG_BLOCK, ENDING_SIGNALS)


def _after_fork() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, _mask.before)


def _in_child() -> None:
    """A process that an environment starts must end on a signal, as any other does."""
    for number in ENDING_SIGNALS:
        if signal.getsignal(number) in _in_use:
            signal.signal(
                number, signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
            )
            signal.set_wakeup_fd(-1)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)


class OutOfPatience(Exception):
    """A signal has waited for half of its grace."""


class DeferredSignals:
    """On leaving, a signal that arrived is delivered to whatever handled it before.

    A second signal is delivered at once, and so is the first if no safe point comes in time.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._received_at = 0.0
        self._previous: dict[int, Any] = {}
        self._handler = self._handle
        self._timer = threading.Timer(GRACE_SECONDS, self._insist)
        self._timer.daemon = True

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = handle(self._handler)
        return self

    def __exit__(self, *exception: object) -> None:
        self._deliver()

    def check_patience(self) -> None:
        """Long work that can be dropped calls this, so that time is left to save."""
        if self.received is not None and time.monotonic() - self._received_at > GRACE_SECONDS / 2:
            raise OutOfPatience

    def reached_safe_point(self) -> None:
        """Saving may take as long as it needs."""
        self._timer.cancel()
        stand_down()

    def _insist(self) -> None:
        """A real signal also wakes the process from a blocking call, but kills on Windows."""
        number = self.received or signal.SIGINT
        signal.raise_signal(number) if sys.platform == "win32" else os.kill(os.getpid(), number)

    def _handle(self, number: int, frame: object) -> None:
        if self.received is None:
            self.received, self._received_at = number, time.monotonic()
            self._timer.start()
        elif time.monotonic() - self._received_at > 0.5:  # `timeout` and shells send two at once
            self._deliver()

    def _deliver(self) -> None:
        self._timer.cancel()
        previous, self._previous = self._previous, {}
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        if previous and self.received is not None:
            stand_down()
            signal.raise_signal(self.received)
