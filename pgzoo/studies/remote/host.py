"""What an executor's worker does with a parcel. Any number of threads may do it at once."""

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

from pgzoo.runs.events import Progress, Result
from pgzoo.studies.remote import versions
from pgzoo.studies.remote.guest import Guest
from pgzoo.studies.remote.parcels import Parcel, Returned, read_files, write_files
from pgzoo.studies.tasks import Failed, Killed, News

_idle: deque[Guest] = deque()  # they stay, since a new one takes seconds to import torch
_to_stop: set[str] = set()  # tickets
_closed: set[str] = set()  # studies

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def perform(required: versions.Versions, packed_parcel: bytes) -> bytes | str:
    """A pickled `Returned`, or in words why this worker is unfit.

    Other versions of pgzoo call this too, so it takes and gives only plain values.
    """
    if found := versions.differences(required):
        return versions.complaint(f"A worker on {socket.gethostname()}", found)
    parcel: Parcel = pickle.loads(packed_parcel)
    guest = _guest_for(parcel, required)
    folder, sound = guest.folder / "run", False
    try:
        guest.unpack(parcel, required)
        write_files(folder, parcel.run)
        guest.send(replace(parcel.task, folder=folder))
        news = _follow(guest, parcel)
        if not isinstance(news[-1], Result):
            guest.kill()  # it may still be writing, and whatever broke must not reach the next run
        returned = Returned(news, read_files(folder))
        shutil.rmtree(folder, ignore_errors=True)
        sound = isinstance(news[-1], Result) and not folder.exists()
    finally:
        if sound and parcel.study not in _closed:
            _idle.append(guest)
        else:
            guest.dismiss()
    return pickle.dumps(returned)


def stop(ticket: str) -> None:
    """End a run early, with a result."""
    _to_stop.add(ticket)


def close(study: str) -> None:
    """Drop the study's runs and the idle guests, where the workers are this process's threads."""
    _closed.add(study)
    with suppress(IndexError):
        while True:
            _idle.pop().dismiss()


def _guest_for(parcel: Parcel, required: versions.Versions) -> Guest:
    with suppress(IndexError):
        while not (guest := _idle.pop()).suits(parcel, required):
            guest.dismiss()
        return guest
    return Guest()


def _follow(guest: Guest, parcel: Parcel) -> list[News]:
    dask = _DaskTask.current()
    unsent: list[News] = []
    sent_at = time.monotonic()
    while not isinstance(news := guest.hear(), Result | Failed):
        if parcel.study in _closed or (dask and dask.is_cancelled()):
            return [Killed("The run was cancelled.")]
        if parcel.ticket in _to_stop:
            _to_stop.remove(parcel.ticket)
            guest.send(None)
        if news is not None:
            if unsent and isinstance(unsent[-1], Progress):
                unsent.pop()  # only the latest is worth sending
            unsent.append(news)
        due = parcel.news_every is not None and time.monotonic() > sent_at + parcel.news_every
        if dask and unsent and due:
            message = {"ticket": parcel.ticket, "news": pickle.dumps(unsent)}
            dask.worker.log_event(parcel.study, message)
            unsent, sent_at = [], time.monotonic()
    return [*unsent, news]


class _DaskTask:
    def __init__(self, worker: Any) -> None:
        self.worker, self._key = worker, worker.get_current_task()

    @classmethod
    def current(cls) -> "_DaskTask | None":
        with suppress(KeyError, ValueError):  # it is some other executor
            return cls(sys.modules["distributed"].get_worker())
        return None

    def is_cancelled(self) -> bool:
        """Dask cannot interrupt a thread, and only marks its task. So does a client's death."""
        task = self.worker.state.tasks.get(self._key)
        return task is None or task.state == "cancelled"
