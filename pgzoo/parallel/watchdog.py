"""Ends a process that is stuck in C code, where no Python signal handler can run.

A small process of its own hears of each signal through `signal.set_wakeup_fd`. It also kills the
workers that its parent leaves behind. It runs this very file, so this imports nothing of pgzoo's.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

GRACE_SECONDS = 20.0
"""In which a signalled run must reach a point where it can be saved."""
ENDING_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]

# Any other byte is a signal's number. The last two come before the four bytes of a process id.
_STAND_DOWN, _ADOPT, _RELEASE = 0x80, 0x81, 0x82
_LAST_CHANCE = 3.0  # seconds, for Python's own handlers
_TICK = 0.2

_processes: dict[int, subprocess.Popen[bytes]] = {}  # by the parent's id, since a fork copies this


@contextmanager
def guarding() -> Iterator[None]:
    """Meanwhile, a signal that is not answered by `stand_down` kills this process.

    Not where a person works at a prompt or in a notebook, whose whole session would be lost.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or hasattr(sys, "ps1") or (pipe := _pipe()) is None:
        yield
        return
    before = signal.set_wakeup_fd(pipe, warn_on_full_buffer=False)
    try:
        yield
    finally:
        signal.set_wakeup_fd(before)
        if before != pipe:
            stand_down()


def stand_down() -> None:
    """The signals so far are being dealt with."""
    if os.getpid() in _processes:
        _tell(bytes([_STAND_DOWN]))


def adopt(worker: int, alive: bool = True) -> None:
    """Have a process killed when this one has ended, until it is said to be no longer `alive`."""
    _tell(bytes([_ADOPT if alive else _RELEASE]) + worker.to_bytes(4))


def _tell(message: bytes) -> None:
    if (pipe := _pipe()) is not None:
        with suppress(OSError):
            os.write(pipe, message)


def _pipe() -> int | None:
    if sys.platform == "win32" or not sys.executable:
        return None
    if os.getpid() not in _processes:
        command = [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(GRACE_SECONDS)]
        try:
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True
            )
        except OSError:
            return None
        _processes[os.getpid()], process.returncode = process, 0  # nobody is to wait for it
    pipe = _processes[os.getpid()].stdin
    assert pipe is not None
    os.set_blocking(pipe.fileno(), False)
    return pipe.fileno()


def _watch(parent: int, grace: float) -> None:
    workers: set[int] = set()
    waited, limit = None, grace  # in ticks of this loop, so that a suspended machine costs none
    while os.getppid() == parent:
        if select.select([0], [], [], _TICK)[0]:
            if not (message := os.read(0, 1)):
                break
            if message[0] in (_ADOPT, _RELEASE):
                (workers.add if message[0] == _ADOPT else workers.discard)(
                    int.from_bytes(os.read(0, 4))
                )
            elif message[0] == _STAND_DOWN:
                waited = None
            elif message[0] in ENDING_SIGNALS and (waited is None or waited > 0.5):
                waited, limit = 0.0, grace if waited is None else 0  # a second one gets no grace
        elif waited is not None and (waited := waited + _TICK) > limit + _LAST_CHANCE:
            with suppress(OSError):
                os.write(
                    2,
                    b"Error: The process was stuck, and is killed. Its checkpoint is intact.\n",
                )
            os.kill(parent, signal.SIGKILL)
            break
    if workers:
        time.sleep(1)  # in which those that can still run end by themselves
    for worker in workers:
        with suppress(OSError):
            os.kill(worker, signal.SIGKILL)


if __name__ == "__main__":
    _watch(int(sys.argv[1]), float(sys.argv[2]))
