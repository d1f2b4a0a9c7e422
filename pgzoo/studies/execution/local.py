"""Runs tasks in warm processes on this machine, on no more cores than it has."""

import math
from collections.abc import Iterator
from typing import Protocol

from pgzoo.base.errors import PgzooError
from pgzoo.base.limits import usable_cores
from pgzoo.parallel.processes import WorkerPool
from pgzoo.run_folder.events import Result
from pgzoo.studies.execution.serving import serve
from pgzoo.studies.execution.tasks import STALL_TIMEOUT, Failed, News, Task

_LAST_TASKS_PER_CORE = 8


class Workers(Protocol):
    """All that a study needs of the place where its runs happen."""

    def has_room(self) -> bool:
        """Whether one more task could begin soon."""

    def submit(self, task: Task) -> None: ...

    def news(self) -> Iterator[tuple[Task, News]]:
        """Ends when every task has, those submitted meanwhile included."""

    def stop(self, task: Task) -> None:
        """Ask a running task to end early."""

    def close(self) -> None: ...


class LocalWorkers:
    def __init__(self, cores: int | None) -> None:
        self.cores = cores or usable_cores()
        self._pool = WorkerPool("Worker", option=STALL_TIMEOUT.flag)
        self._started = 0
        self._waiting: list[Task] = []
        self._running: dict[int, Task] = {}
        self._seconds: dict[bytes, float] = {}  # that each plan's latest run took

    def has_room(self) -> bool:
        return sum(task.cores for task in (*self._waiting, *self._running.values())) < self.cores

    def submit(self, task: Task) -> None:
        self._waiting.append(task)
        self._pool.timeout = task.stall_timeout

    def news(self) -> Iterator[tuple[Task, News]]:
        while self._waiting or self._running:
            self._fill_cores()
            for index, message in self._pool.messages(self._running, carry_on=True):
                task = self._running[index]
                if isinstance(message, PgzooError):
                    message = Failed(str(message))
                if isinstance(message, Failed):
                    self._pool.restart(index)  # whatever broke must not reach the next run
                if isinstance(message, Result):
                    self._seconds[task.packed_plan] = message.train_seconds
                if isinstance(message, Result | Failed):
                    del self._running[index]
                yield task, message

    def stop(self, task: Task) -> None:
        for index, running in self._running.items():
            if running is task:
                self._pool.send(index, None)

    def close(self) -> None:
        running, self._running = self._running, {}
        try:
            self._pool.interrupt(running)
        finally:
            self._pool.close()

    def _fill_cores(self) -> None:
        """A task that wants more cores than there are gets the machine to itself."""
        if len(self._waiting) <= _LAST_TASKS_PER_CORE * self.cores:
            # The long ones first, so that the short ones fill the gaps and the cores end together.
            self._waiting.sort(key=lambda task: -self._seconds.get(task.packed_plan, math.inf))
        while (free := self.cores - sum(task.cores for task in self._running.values())) > 0:
            task = next((t for t in self._waiting if min(t.cores, self.cores) <= free), None)
            if task is None:
                return
            self._waiting.remove(task)
            index = min(set(range(self._started + 1)) - self._running.keys())
            if index == self._started:
                self._pool.start(serve)
                self._started += 1
            self._running[index] = task
            self._pool.send(index, task)
