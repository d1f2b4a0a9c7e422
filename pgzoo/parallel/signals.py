"""Holds Ctrl-C and SIGTERM back until the run has reached a point at which it can be saved."""

import os
import signal
import threading
import time
from typing import Any, Self

GRACE_SECONDS = 20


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
        self._timer = threading.Timer(
            GRACE_SECONDS, lambda: os.kill(os.getpid(), self.received or 0)
        )
        self._timer.daemon = True

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            self._previous = {
                n: signal.signal(n, self._handle) for n in (signal.SIGINT, signal.SIGTERM)
            }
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
            signal.raise_signal(self.received)
