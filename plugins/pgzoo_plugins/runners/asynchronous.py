"""A3C's runner. Workers never wait for each other; the parent only listens and supervises."""

import time
from contextlib import closing
from functools import partial
from typing import Any

from torch import Tensor

from pgzoo import Channel, Job, Report, Runner, Trainer, WorkerPool

_SECONDS_BETWEEN_REPORTS = 0.05


class AsyncRunner(Runner):
    def __init__(self, workers: int, worker_timeout: float) -> None:
        self.pool = WorkerPool("Worker", worker_timeout)
        self.everyone = range(workers)
        self.latest: list[Report] = []
        self.training: set[int] = set()
        self.scalars: dict[str, float] = {}

    def start(self, job: Job, states: list[Any] | None) -> list[str]:
        self.job, shared = job, job.share()
        for index in self.everyone:
            self.pool.start(partial(_work, job, index, len(self.everyone)), shared)
        answers = self.pool.ask(states or [None for _ in self.everyone])
        self.latest = [report for report, _ in answers]
        order = ["workers interleave their updates differently each time"] if states else []
        return order + [reason for _, reasons in answers for reason in reasons]

    def advance(self, until: int) -> Report:
        if not self.training:
            self.training = set(self.everyone)
            self.pool.tell("train")
        return self._listen(Report(notices=self.job.unshared_changes()))

    def metrics(self) -> dict[str, float]:
        return self.scalars

    def pause(self) -> Report:
        self.pool.tell("pause")
        total = self._listen(Report())
        while self.training:
            self._listen(total)
        return total

    def states(self) -> list[Any]:
        return self.pool.ask(["state" for _ in self.everyone])

    def close(self) -> None:
        self.pool.close()

    def _listen(self, total: Report) -> Report:
        for index, (report, scalars, halted) in self.pool.messages(self.training):
            self.latest[index] = report
            self.scalars = scalars or self.scalars
            total.episodes += report.episodes
            total.notices += report.notices
            if halted:
                self.training.remove(index)
        total.steps = sum(report.steps for report in self.latest)
        total.updates = sum(report.updates for report in self.latest)
        return total


def _work(job: Job, index: int, workers: int, channel: Channel, shared: list[Tensor]) -> None:
    with job.in_worker(shared), closing(Trainer(job, index, workers)) as trainer:
        channel.watch(lambda: trainer.collector.steps + trainer.updates)
        steps_between_reports = -(-job.plan.options["log_every"] // workers)
        state = channel.receive()
        inexact = trainer.load_state_dict(state) if state else []
        channel.send((trainer.report(), inexact))
        while True:
            command = channel.receive()
            if command == "state":
                channel.send(trainer.state_dict())
            elif command == "train":
                job.learner.pull()
                halted, diagnosed = False, 0.0
                while not halted:
                    until = trainer.collector.steps + steps_between_reports
                    report = trainer.advance(_SECONDS_BETWEEN_REPORTS, until)
                    halted, scalars = trainer.done or channel.ready(), {}
                    if halted or time.monotonic() > diagnosed + _SECONDS_BETWEEN_REPORTS:
                        scalars, diagnosed = trainer.metrics(), time.monotonic()
                    channel.send((report, scalars, halted))
