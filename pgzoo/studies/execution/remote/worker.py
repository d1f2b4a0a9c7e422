"""What an executor's worker does with a order. Any number of threads may do it at once."""

import os
import pickle
import shutil
import socket
import sys
import time
from collections import deque
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pgzoo.run_folder.events import Progress, Result
from pgzoo.studies.execution.remote import versions
from pgzoo.studies.execution.remote.messages import Order, Returned, read_files, write_files
from pgzoo.studies.execution.remote.run_process import RunProcess
from pgzoo.studies.execution.tasks import Failed, Killed, News

_idle: deque[RunProcess] = deque()  # they stay, since a new one takes seconds to import torch
_to_stop: set[str] = set()  # tickets
_closed: set[str] = set()  # studies

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def perform(required: versions.Versions, packed_order: bytes) -> bytes | str:
    """A pickled `Returned`, or in words why this worker is unfit.

    Other versions of pgzoo call this too, so it takes and gives only plain values.
    """
    if found := versions.differences(required):
        return versions.complaint(f"A worker on {socket.gethostname()}", found)
    order: Order = pickle.loads(packed_order)
    process = _process_for(order, required)
    folder, sound = process.folder / "run", False
    try:
        process.unpack(order, required)
        write_files(folder, order.run)
        process.send(replace(order.task, folder=folder))
        news = _follow(process, order)
        if not isinstance(news[-1], Result):
            process.kill()  # it may still be writing, and its fault must not reach the next run
        returned = Returned(news, read_files(folder))
        shutil.rmtree(folder, ignore_errors=True)
        sound = isinstance(news[-1], Result) and not folder.exists()
    finally:
        if sound and order.study not in _closed:
            _idle.append(process)
        else:
            process.dismiss()
    return pickle.dumps(returned)


def stop(ticket: str) -> None:
    """End a run early, with a result."""
    _to_stop.add(ticket)


def close(study: str) -> None:
    """Drop the study's runs and the idle processes, where workers are threads of this one."""
    _closed.add(study)
    with suppress(IndexError):
        while True:
            _idle.pop().dismiss()


def _process_for(order: Order, required: versions.Versions) -> RunProcess:
    with suppress(IndexError):
        while not (process := _idle.pop()).suits(order, required):
            process.dismiss()
        return process
    return RunProcess()


def _follow(process: RunProcess, order: Order) -> list[News]:
    dask = _DaskTask.current()
    unsent: list[News] = []
    sent_at = time.monotonic()
    while not isinstance(news := process.hear(order.task.stall_timeout), Result | Failed):
        if order.study in _closed or (dask and dask.is_cancelled()):
            return [Killed("The run was cancelled.")]
        if order.ticket in _to_stop:
            _to_stop.remove(order.ticket)
            process.send(None)
        if news is not None:
            if unsent and isinstance(unsent[-1], Progress):
                unsent.pop()  # only the latest is worth sending
            unsent.append(news)
        due = order.news_every is not None and time.monotonic() > sent_at + order.news_every
        if dask and unsent and due:
            message = {"ticket": order.ticket, "news": pickle.dumps(unsent)}
            dask.worker.log_event(order.study, message)
            unsent, sent_at = [], time.monotonic()
    return [*unsent, news]


class _DaskTask:
    def __init__(self, worker: Any) -> None:
        self.worker, self._key = worker, worker.get_current_task()

    @classmethod
    def current(cls) -> _DaskTask | None:
        with suppress(KeyError, ValueError):  # it is some other executor
            return cls(sys.modules["distributed"].get_worker())
        return None

    def is_cancelled(self) -> bool:
        """Dask cannot interrupt a thread, and only marks its task. So does a client's death."""
        task = self.worker.state.tasks.get(self._key)
        return task is None or task.state == "cancelled"
