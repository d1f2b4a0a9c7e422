"""Environments spread over processes, for simulators whose step takes longer than a message."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import chain, pairwise
from typing import Any

from pgzoo.base.errors import RunFailed, blame
from pgzoo.base.seeds import GlobalGenerators
from pgzoo.envs.batch import RESULTS, EnvBatch
from pgzoo.envs.loop import LoopBatch
from pgzoo.envs.source import EnvSource
from pgzoo.parallel.processes import Channel, WorkerPool
from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces


class SubprocessBatch(EnvBatch):
    """Each process runs a `LoopBatch` on a share of the seeds, so results are the same as one's."""

    def __init__(
        self,
        source: EnvSource,
        spaces: Spaces,
        seeds: Sequence[int],
        cap: int | None,
        processes: int,
    ) -> None:
        super().__init__(spaces, len(seeds))
        processes = min(processes, len(seeds))
        edges = [len(seeds) * index // processes for index in range(processes + 1)]
        self._shares = [slice(*pair) for pair in pairwise(edges)]
        self._pool = WorkerPool("Environment process")
        try:
            for share in self._shares:
                self._pool.start(partial(_serve, source, spaces, seeds[share], cap))
            self._pool.ask([("reset", [])] * processes)
        except BaseException:
            self.close()
            raise

    def reset(self, indices: Sequence[int]) -> None:
        self._call([("reset", _within(share, indices)) for share in self._shares])

    def reset_with(self, seeds: Sequence[int]) -> None:
        self._call([("reset_with", seeds[share]) for share in self._shares])

    def step(self, actions: Array, active: Sequence[int]) -> list[int]:
        calls = [("step", actions[share], _within(share, active)) for share in self._shares]
        return self._joined(self._call(calls))

    def state_dict(self) -> dict[str, Any]:
        return {"shares": self._call([("state_dict",)] * len(self._shares))}

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        lost = self._joined(self._call([("load_state_dict", share) for share in state["shares"]]))
        self.doubts = [*chain(*self._call([("__getattribute__", "doubts")] * len(self._shares)))]
        return lost

    def close(self) -> None:
        self._pool.close()

    def _call(self, calls: Sequence[tuple[Any, ...]]) -> list[Any]:
        answers = self._pool.ask(calls)
        for share, (_, results, infos) in zip(self._shares, answers, strict=True):
            for index, each in infos.items():
                self.infos[share.start + index] += each
            for name, content in zip(RESULTS, results, strict=True):
                getattr(self, name)[share].data.cast("B")[:] = content
        return [answer for answer, *_ in answers]

    def _joined(self, indices: list[list[int]]) -> list[int]:
        return [s.start + i for s, local in zip(self._shares, indices, strict=True) for i in local]


def _within(share: slice, indices: Sequence[int]) -> list[int]:
    return [index - share.start for index in indices if share.start <= index < share.stop]


def _serve(
    source: EnvSource,
    spaces: Spaces,
    seeds: Sequence[int],
    cap: int | None,
    channel: Channel,
    _: None,
) -> None:
    GlobalGenerators.seed(seeds[0])
    with closing(LoopBatch(source, spaces, seeds, cap)) as envs:
        while True:
            method, *arguments = channel.receive()
            with blame(RunFailed, f"The environment '{source.name}' failed"):
                answer = getattr(envs, method)(*arguments)
            results = [getattr(envs, name).tobytes() for name in RESULTS]
            channel.send((answer, results, dict(envs.infos)))
            envs.infos.clear()
