"""Dask as the executor, with what an executor lacks: its size, its health, and a line to a run."""

import logging
import pickle
import threading
import time
import warnings
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from distributed import Client

from pgzoo.base.errors import Refused, describe
from pgzoo.studies.execution.remote import versions
from pgzoo.studies.execution.remote.executor import NO_PGZOO, ExecutorWorkers, Halt, call
from pgzoo.studies.execution.tasks import Task
from pgzoo.studies.grid.labels import printable

_SECONDS_BETWEEN_COUNTS = 1.0
_SECONDS_BETWEEN_NEWS = 0.25  # from one run
_MOST_NEWS_A_SECOND = 100  # from all
_SECONDS_TO_CLOSE = 2


class ClusterWorkers(ExecutorWorkers):
    """Each thread of each Dask worker takes one run. Dask repeats the runs of a lost worker."""

    def __init__(
        self, cluster: Any, wait: float, cores: int | None, tasks: Collection[Task]
    ) -> None:
        self._wait = wait
        self._places: dict[str, str] = {}  # the worker of each ticket that has sent news
        with ExitStack() as stack:
            self._client = client = stack.enter_context(_connected(cluster, wait))
            self._name = f"scheduler at {client.scheduler.address}"
            super().__init__(client.get_executor(pure=False), cores, tasks)
            self._staffed_at = time.monotonic()
            try:
                self._count_threads()
            except Halt as halt:
                raise Refused(str(halt)) from halt
            self._require({k: v for t in tasks for k, v in self._versions(t.needs).items()})
            client.subscribe_topic(self._study, self._on_news)
            self._leave = stack.pop_all()

    def stop(self, task: Task) -> None:
        def ask(ticket: str, worker: str) -> None:
            with suppress(Exception):  # then the run is lost, or goes on to its end
                self._client.run(*call("worker:stop", ticket), workers=[worker])

        for ticket, (sent, _) in self._sent.items():
            if sent is task and (worker := self._places.get(ticket)):
                threading.Thread(target=ask, args=(ticket, worker), daemon=True).start()

    def _slots(self) -> int:
        return max(1, min(self._threads, self._cores or self._threads))

    def _most_sent(self) -> int:
        """Enough that no worker waits for this process, and that an adaptive cluster grows.

        The last runs are held back, or one could queue behind a busy worker while another idles.
        """
        slots = self._slots()
        return self._cores or slots * (2 if len(self._waiting) > 2 * slots else 1)

    def _news_every(self) -> float:
        return max(_SECONDS_BETWEEN_NEWS, self._slots() / _MOST_NEWS_A_SECOND)

    def _watch(self) -> None:
        if time.monotonic() < self._counted_at + _SECONDS_BETWEEN_COUNTS:
            return
        self._count_threads()
        if self._counted_at - self._staffed_at > self._wait:
            raise Halt(
                f"The {self._name} has had no workers for {self._wait:g} seconds. "
                "Start some, or raise --cluster-wait."
            )

    def _cancel(self) -> None:
        with self._leave, suppress(Exception):  # a scheduler that is gone has nothing to cancel
            if self._client.status == "running":
                self._client.unsubscribe_topic(self._study)
                self._executor.shutdown(wait=False)

    def _count_threads(self) -> None:
        try:
            self._threads: int = sum(self._client.nthreads(callback_timeout=self._wait).values())
        except Exception as error:
            raise Halt(f"The {self._name} no longer answers.") from error
        self._counted_at = time.monotonic()
        if self._threads:
            self._staffed_at = self._counted_at

    def _require(self, required: versions.Versions) -> None:
        """Of the workers that answer now. Every run checks its own worker again."""
        answers = {}
        with suppress(OSError):
            question = call("versions:differences", required)
            answers = self._client.run(*question, on_error="return", callback_timeout=self._wait)
        for worker, answer in answers.items():
            found = NO_PGZOO if isinstance(answer, ImportError) else answer
            if found and isinstance(found, str):
                raise Refused(versions.complaint(f"The worker at {worker}", found))

    def _on_news(self, event: tuple[float, dict[str, Any]]) -> None:
        _, message = event
        self._places[message["ticket"]] = message["worker"]  # which the scheduler adds
        self._inbox.put((message["ticket"], pickle.loads(message["news"])))


@contextmanager
def _connected(cluster: Any, wait: float) -> Iterator[Any]:
    if isinstance(cluster, Client):
        if cluster.status != "running" or cluster.asynchronous:
            raise Refused("The Dask client must be connected, and not asynchronous.")
        yield cluster
        return
    address = getattr(cluster, "scheduler_address", cluster)
    if not isinstance(address, str) or not address.rpartition("://")[2].partition(":")[0].strip():
        raise Refused(
            f"--cluster takes a scheduler's address, such as tcp://HOST:8786, not {cluster!r}."
        )
    with _quiet_dask():
        try:
            client: Any = Client(address, timeout=wait, set_as_default=False)  # type: ignore[no-untyped-call]
        except Exception as error:
            cause = describe(error.__cause__ or error)
            raise Refused(
                f"Could not reach a Dask scheduler at '{printable(address)}' ({cause}). Check the "
                "address, and for tls:// the certificates."
            ) from error
        try:
            yield client
        finally:
            with suppress(Exception):
                client.close(_SECONDS_TO_CLOSE)


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """It logs tracebacks for troubles that the study reports in a line."""
    names = ("distributed", "distributed.client", "tornado", "asyncio")
    levels = {logger: logger.level for logger in map(logging.getLogger, names)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # a checkpoint
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
