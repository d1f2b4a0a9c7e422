"""Chooses where a study's runs happen: on this machine, a Dask cluster or an executor."""

from collections.abc import Collection
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

from pgzoo.base.errors import Refused
from pgzoo.base.extras import require_extra
from pgzoo.base.options import Option
from pgzoo.parallel import processes
from pgzoo.studies.execution.tasks import Task

if TYPE_CHECKING:
    from pgzoo.studies.execution.local import Workers

_WAIT = Option("cluster_wait", float, 30.0, "Seconds to wait for a cluster.", above=0, at_most=1e7)


class Backend:
    def __init__(self, cluster: Any, wait: float | None, executor: Executor | None) -> None:
        if cluster is not None and executor is not None:
            raise Refused("Give a cluster or an executor, not both.")
        if cluster is not None:
            require_extra("cluster", "A cluster", "distributed")
        elif wait is not None:
            raise Refused("--cluster-wait would have no effect without --cluster.")
        if executor is not None and not isinstance(executor, Executor):
            raise Refused(
                f"The executor must be a concurrent.futures.Executor, not a "
                f"{type(executor).__name__}. Give a Dask client or an address as cluster=."
            )
        self._cluster, self._executor = cluster, executor
        self._wait: float = _WAIT.default if wait is None else _WAIT.parse(wait)

    def prepare(self) -> None:
        """Call it before torch is imported, so that local workers get ready meanwhile."""
        if self._cluster is None and self._executor is None:
            processes.prepare()

    def open(self, cores: int | None, tasks: Collection[Task]) -> Workers:
        """Refuses if tasks like these could not run there. With none, it contacts nothing."""
        if tasks and self._cluster is not None:
            from pgzoo.studies.execution.remote.cluster import ClusterWorkers

            return ClusterWorkers(self._cluster, self._wait, cores, tasks)
        if tasks and self._executor is not None:
            from pgzoo.studies.execution.remote.executor import ExecutorWorkers

            return ExecutorWorkers(self._executor, cores, tasks)
        from pgzoo.studies.execution.local import LocalWorkers

        for task in tasks:
            if task.refusal_here:
                raise Refused(task.refusal_here)
        return LocalWorkers(cores)
