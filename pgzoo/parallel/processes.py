"""Worker processes that start fast, report their failures, and never outlive their parent."""

import faulthandler
import math
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

import psutil

from pgzoo.base.errors import PgzooError, Refused, RunFailed, blame, describe
from pgzoo.discovery.user_files import Code, pickle_for_worker
from pgzoo.parallel import signals, watchdog

# A plain fork is unsafe once torch has used threads. A fork server imports torch once, and then
# starts each worker in milliseconds.
_FORKSERVER = "forkserver" in multiprocessing.get_all_start_methods()
_CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKSERVER else "spawn")
_TICK, _LONGEST_SYNC = 0.2, 30  # seconds
_SAFE_PATH = "PYTHONSAFEPATH"


def prepare() -> None:
    """Start the fork server, which imports torch while this process does the same."""
    if _FORKSERVER:
        from multiprocessing import forkserver

        _CONTEXT.set_forkserver_preload(["pgzoo.training.trainer"])
        with _starting_cleanly():
            forkserver.ensure_running()


def pack(value: object, met: list[Code] | None = None) -> bytes:
    """Bytes that `pickle.loads` reads in a worker, even if they hold a script's own code."""
    with blame(Refused, "The environment and the parts must be picklable to reach a worker"):
        return pickle_for_worker(value, met)


class Channel:
    """A worker's line to its parent. Messages are copied, so no tensor is shared by accident."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._sending = threading.Lock()
        self._progress: Callable[[], object] = int

    def send(self, message: object) -> None:
        packed = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._sending:
            self.connection.send_bytes(packed)

    def receive(self) -> Any:
        return pickle.loads(self.connection.recv_bytes())

    def ready(self) -> bool:
        return self.connection.poll()

    def watch(self, progress: Callable[[], object]) -> None:
        """As long as this count changes, a worker that sends nothing is slow, not stalled."""
        self._progress = progress

    def beat_until_orphaned(
        self, wait_for_parents_end: Callable[[float], object], leave: Callable[[], object]
    ) -> None:
        """Start the thread that tells the parent of progress, and calls `leave` if that ends."""

        def beat() -> None:
            latest: object = 0
            while not wait_for_parents_end(_TICK):
                with suppress(OSError, RuntimeError):
                    if latest != (latest := self._progress()):
                        self.send(Pulse())
            leave()

        threading.Thread(target=beat, daemon=True).start()


class Pulse:
    """Says only that its worker is not stalled."""


class WorkerPool:
    """Supervised processes. A failure, death or stall is raised by the call that meets it."""

    def __init__(
        self, name: str, timeout: float = math.inf, option: str = "--worker-timeout"
    ) -> None:
        self._name, self.timeout, self._option = name, timeout, option
        self._workers: list[_Worker] = []

    def start(self, target: Callable[[Channel, Any], None], shared: object = None) -> None:
        """Run `target(channel, shared)` in a new process. Shared tensors in `shared` stay so."""
        self._workers.append(_Worker(f"{self._name} {len(self._workers)}", pack(target), shared))

    def restart(self, index: int) -> None:
        """Put a new process in the place of one that was started with nothing shared."""
        old = self._workers[index]
        old.channel.connection.close()
        old.kill()
        self._workers[index] = _Worker(old.name, old.payload, None)

    def send(self, index: int, message: object) -> None:
        with suppress(OSError):  # if it has died, the next `receive` says how
            self._workers[index].channel.send(message)

    def tell(self, message: object) -> None:
        self._send([message] * len(self._workers))

    def ask(self, messages: Sequence[object]) -> list[Any]:
        """Send each worker its message, and wait for all the answers."""
        self._send(messages)
        answers: dict[int, Any] = {}
        while waiting := [index for index in range(len(messages)) if index not in answers]:
            answers.update(self.messages(waiting))
        return [answers[index] for index in range(len(messages))]

    def messages(self, indices: Iterable[int], carry_on: bool = False) -> list[tuple[int, Any]]:
        """What these workers have sent, after waiting a moment for the first of them.

        With `carry_on`, the error that ended a worker is its last message, and is not raised.
        """
        workers = {index: self._workers[index] for index in indices}
        began = time.monotonic()
        ready = wait(
            [worker.channel.connection for worker in workers.values()], _TICK * bool(workers)
        )
        received = []
        for index, worker in workers.items():
            try:
                if worker.channel.connection in ready:
                    if not isinstance(message := worker.receive(), Pulse):
                        received.append((index, message))
                else:
                    # A longer wait than was asked for means that the whole job was suspended.
                    worker.check_silence(
                        min(time.monotonic() - began, _TICK), self.timeout, self._option
                    )
            except PgzooError as error:
                if not carry_on:
                    raise
                received.append((index, error))
        return received

    def close(self) -> None:
        """Give the workers a moment to close their environments, then kill them."""
        for worker in self._workers:
            worker.channel.connection.close()
        deadline = time.monotonic() + 2
        for worker in self._workers:
            worker.process.join(max(0, deadline - time.monotonic()))
            worker.kill()
        self._workers = []

    def interrupt(self, indices: Iterable[int]) -> None:
        """Have these workers save their runs, and wait for as long as that takes."""
        workers = [self._workers[index] for index in indices]
        for worker in workers:
            worker.channel.connection.close()  # which it takes for a signal, when it next reports
        deadline, written = time.monotonic() + watchdog.GRACE_SECONDS, 0
        while alive := [worker.process for worker in workers if worker.process.is_alive()]:
            wait([process.sentinel for process in alive], _TICK)
            if written != (written := sum(_bytes_moved(process.pid) for process in alive)):
                deadline = max(deadline, time.monotonic() + _LONGEST_SYNC)
            if time.monotonic() > deadline:
                return

    def _send(self, messages: Sequence[object]) -> None:
        for index, message in zip(range(len(self._workers)), messages, strict=True):
            self.send(index, message)


class _Worker:
    def __init__(self, name: str, payload: bytes, shared: object) -> None:
        prepare()
        ours, theirs = _CONTEXT.Pipe()
        self.name, self.payload, self.channel, self.silence = name, payload, Channel(ours), 0.0
        usual_start = multiprocessing.get_start_method(allow_none=True)
        arguments = (theirs, payload, shared, dict(os.environ), usual_start)
        self.process = _CONTEXT.Process(target=_serve, args=arguments, name=name)
        with _starting_cleanly():
            self.process.start()
        theirs.close()
        watchdog.adopt(self.process.pid)

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        watchdog.adopt(self.process.pid, alive=False)

    def receive(self) -> Any:
        self.silence = 0
        try:
            message = self.channel.receive()
        except EOFError, OSError:
            raise self._death() from None
        if isinstance(message, _Failure):
            error = message.kind(f"{self.name}: {message.text}")
            error.add_note(message.traceback)
            raise error
        return message

    def check_silence(self, seconds: float, timeout: float, option: str) -> None:
        self.silence += seconds
        # A simulator's own child process can hold the pipe open after its worker has died.
        if self.silence > _TICK and not self.process.is_alive() and not self.channel.ready():
            raise self._death()
        if self.silence > timeout:
            raise RunFailed(describe_stall(self.name, timeout, option))

    def _death(self) -> RunFailed:
        self.process.join(1)
        return RunFailed(describe_death(self.name, self.process.exitcode or 0))


def _bytes_moved(pid: int) -> int:
    """Where the system does not count them, the processor time stands in."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        counts = process.io_counters() if hasattr(process, "io_counters") else process.cpu_times()
        return int(sum(counts))
    return 0


def describe_stall(name: str, timeout: float, option: str) -> str:
    return (
        f"{name} stalled: it took no step for {timeout:g} seconds. "
        f"If the environment is that slow, raise {option}."
    )


def describe_death(name: str, code: int) -> str:
    cause = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited ({code})"
    return f"{name} {cause} before it had finished."


class _Failure:
    def __init__(self, error: BaseException) -> None:
        self.kind = Refused if isinstance(error, Refused) else RunFailed
        self.text = str(error) if isinstance(error, PgzooError) else describe(error)
        self.traceback = "".join(traceback.format_exception(error))


def _serve(
    connection: Connection,
    payload: bytes,
    shared: object,
    environ: dict[str, str],
    start: str | None,
) -> None:
    # Ctrl-C and a scheduler's SIGTERM reach the whole group. The parent decides what to do.
    signals.handle(_ignore)
    os.environ.clear()
    os.environ.update(environ)  # the fork server's own may be from an earlier run
    os.dup2(2, 1)  # what an environment prints must not land in the parent's JSON
    faulthandler.enable()
    multiprocessing.set_start_method(start, force=True)  # for an environment's own processes
    channel, parent = Channel(connection), multiprocessing.parent_process()
    assert parent is not None
    channel.beat_until_orphaned(partial(wait, [parent.sentinel]), partial(os._exit, 1))
    try:
        pickle.loads(payload)(channel, shared)
    except BaseException as error:
        with suppress(OSError):  # a closed pipe is how the parent says stop
            channel.send(_Failure(error))


def _ignore(number: int, frame: object) -> None:
    pass


@contextmanager
def _starting_cleanly() -> Iterator[None]:
    """Keep multiprocessing from running the user's script again in each worker.

    What a worker needs from the script travels by value, so scripts need no `__main__` guard. Nor
    may a file in the working folder, such as `random.py`, stand in for one of Python's own.
    """
    main, before = sys.modules["__main__"], os.environ.get(_SAFE_PATH)
    sys.modules["__main__"], os.environ[_SAFE_PATH] = ModuleType("__main__"), "1"
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        os.environ.pop(_SAFE_PATH) if before is None else os.environ.update({_SAFE_PATH: before})
