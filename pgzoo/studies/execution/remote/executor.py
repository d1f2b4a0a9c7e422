"""Sends tasks to a `concurrent.futures` executor, and brings their runs into the study's folder."""

import pickle
import uuid
from collections import Counter, deque
from collections.abc import Collection, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from pgzoo.base.errors import PgzooError, Refused, RunFailed, describe
from pgzoo.base.limits import usable_cores
from pgzoo.run_folder.events import Result
from pgzoo.run_folder.writer import locked
from pgzoo.studies.execution.remote import versions, worker
from pgzoo.studies.execution.remote.messages import Order, Returned, read_files, write_files
from pgzoo.studies.execution.remote.user_code import collect_user_code
from pgzoo.studies.execution.tasks import Failed, Killed, News, Task
from pgzoo.studies.grid.folder import create

KEPT = "Every finished run is kept, and the same command carries on."
NO_PGZOO = "pgzoo is missing there, or too old"

_ATTEMPTS = 3
_MOST_SENT = 4096
_WRITERS = 8  # they mostly wait for the disk
_TICK = 0.2  # seconds


def call(function: str, *arguments: object) -> tuple[Any, ...]:
    """A callable and its arguments, which call `module:name` of this package on a worker.

    They unpickle with no pgzoo. So a scheduler needs none, and a worker that lacks it can say so.
    """
    source = "__import__('pkgutil').resolve_name(function)(*arguments)"
    return eval, source, None, {"function": f"{__package__}.{function}", "arguments": arguments}


class Halt(Exception):
    """The executor is of no more use to this study."""


class ExecutorWorkers:
    """`cores` is the most runs at a time. The executor stays open, since it is the caller's."""

    def __init__(self, executor: Executor, cores: int | None, tasks: Collection[Task]) -> None:
        self._executor, self._cores = executor, cores
        self._study = f"pgzoo-{uuid.uuid4().hex}"
        # Each is read once, so that an edit in the middle of a study does not reach its runs.
        self._user_code, self._versions = cache(collect_user_code), cache(versions.required_by)
        for task in tasks:
            self._user_code(task.needs)
        self._waiting: deque[Task] = deque()
        self._sent: dict[str, tuple[Task, Future[Any]]] = {}  # by ticket
        self._attempts: Counter[Path] = Counter()
        self._inbox: SimpleQueue[tuple[str, list[News] | BaseException]] = SimpleQueue()
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._heard = False

    def has_room(self) -> bool:
        return len(self._waiting) + len(self._sent) < self._slots()

    def submit(self, task: Task) -> None:
        self._waiting.append(task)

    def news(self) -> Iterator[tuple[Task, News]]:
        try:
            while self._waiting or self._sent:
                self._watch()
                while self._waiting and len(self._sent) < self._most_sent():
                    self._send(self._waiting.popleft())
                yield from self._receive()
        except Halt as halt:
            error = RunFailed(f"{halt} {KEPT}") if self._heard else Refused(str(halt))
            raise error from halt

    def stop(self, task: Task) -> None:
        """An executor has no line to a task that is running, so it runs to its end."""

    def close(self) -> None:
        self._writers.shutdown()  # what has arrived is written, and nothing after it
        self._cancel()

    def _slots(self) -> int:
        return self._cores or usable_cores()  # an executor does not tell its size

    def _most_sent(self) -> int:
        return self._cores or _MOST_SENT

    def _news_every(self) -> float | None:
        return None

    def _watch(self) -> None:
        """Raise `Halt` if waiting has become hopeless."""

    def _cancel(self) -> None:
        for _, future in self._sent.values():
            future.cancel()
        worker.close(self._study)

    def _send(self, task: Task) -> None:
        ticket = uuid.uuid4().hex
        user_code, run = self._user_code(task.needs), read_files(task.folder)
        order = Order(self._study, ticket, task, user_code, run, self._news_every())
        work = call("worker:perform", self._versions(task.needs), pickle.dumps(order))
        try:
            future = self._executor.submit(*work)
        except Exception as error:
            raise Halt(f"A run could not be sent: {describe(error)}.") from error
        self._sent[ticket] = task, future
        self._attempts[task.folder] += 1

        def arrive(future: Future[Any]) -> None:
            with suppress(RuntimeError):  # the study has closed
                self._writers.submit(self._bring_in, ticket, task, future)

        future.add_done_callback(arrive)

    def _bring_in(self, ticket: str, task: Task, future: Future[Any]) -> None:
        try:
            self._inbox.put((ticket, _store(task, self._outcome(future))))
        except BaseException as error:  # for the study's own thread to raise
            self._inbox.put((ticket, error))

    def _outcome(self, future: Future[Any]) -> Returned:
        if future.cancelled():
            raise Halt("The runs were cancelled from outside, or their scheduler was lost.")
        if isinstance(error := future.exception(), BrokenExecutor):
            raise Halt(f"The executor broke: {describe(error)}")
        if isinstance(error, ImportError):
            raise Halt(versions.complaint("A worker", f"{NO_PGZOO} ({error})"))
        if error is not None:
            return Returned([Failed(f"Its worker failed: {describe(error)}")], {})
        if isinstance(packed := future.result(), str):
            raise Halt(packed)
        returned: Returned = pickle.loads(packed)
        return returned

    def _receive(self) -> Iterator[tuple[Task, News]]:
        try:
            ticket, batch = self._inbox.get(timeout=_TICK)
        except Empty:
            return
        if isinstance(batch, BaseException):
            raise batch
        if ticket not in self._sent:  # progress that its run's end overtook
            return
        self._heard = True
        task, _ = self._sent[ticket]
        for news in batch:
            if isinstance(news, Result | Failed):
                del self._sent[ticket]
            if isinstance(news, Killed) and self._attempts[task.folder] < _ATTEMPTS:
                self._waiting.appendleft(task)
            else:
                yield task, news


def _store(task: Task, returned: Returned) -> list[News]:
    *news, end = returned.news
    if returned.run:
        try:
            create(task.folder)
            with locked(task.folder):
                write_files(task.folder, returned.run)
        except PgzooError as error:
            end = Failed(str(error))
    return [*news, replace(end, run_dir=task.folder) if isinstance(end, Result) else end]
