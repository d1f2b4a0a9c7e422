"""Ranks that torchrun starts. Each collects its own experience, and all take the same update."""

import hashlib
import pickle
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import torch

from pgzoo import (
    Job,
    LockstepTrainer,
    Plan,
    Ranks,
    Refused,
    Report,
    RunFailed,
    Runner,
    all_ranks,
    rank_count,
)

_SECONDS_BETWEEN_REPORTS = 0.2


class DistributedRunner(Runner):
    """It lives on rank 0, and has each method of its `_Rank` called on every rank at once."""

    def __init__(self, ranks: int | None) -> None:
        if ranks not in (None, rank_count()):
            raise Refused(
                f"This run takes {ranks} ranks in all, not {rank_count()}. On one machine, start "
                f"it with: torchrun --nproc-per-node {ranks} -m pgzoo"
            )
        self.stack = ExitStack()

    def start(self, job: Job, states: list[Any] | None) -> list[str]:
        job.require_optimizers()
        job.plan = job.plan.with_options(ranks=rank_count())
        with all_ranks(partial(_join, job.plan, _on_cpu(job.learner.named_state()))):
            self.rank = self.stack.enter_context(closing(_Rank(job)))
            return self.rank.restore(states or [None] * rank_count())

    def advance(self, until: int) -> Report:
        report: Report = self._on_all("advance", until)
        return report

    def metrics(self) -> dict[str, float]:
        return self.rank.trainer.metrics()

    def pause(self) -> Report:
        trainer = self.rank.trainer
        return Report(trainer.collector.statistics.joint_steps, trainer.updates)

    def states(self) -> list[Any]:
        learner = self.rank.trainer.learner
        states: list[Any] = self._on_all("states", _digests(learner.named_state()))
        for name, ours in learner.named_parameters():
            theirs = [state["learner"][name] for state in states if name in state["learner"]]
            # Unlike CPUs round differently, which does no harm.
            if not all(torch.allclose(each, ours.cpu(), atol=1e-3) for each in theirs):
                raise RunFailed(f"The ranks' {name} differ: a part changes it outside `minimize`.")
        return states

    def close(self) -> None:
        self.stack.close()

    def _on_all(self, method: str, argument: object) -> Any:
        with all_ranks(partial(_call, method, argument)):
            return getattr(self.rank, method)(argument)


class _Rank:
    def __init__(self, job: Job) -> None:
        options = job.plan.options
        self.report_each_episode = options["stop_at"] is not None
        self.ranks = Ranks(options["rank_timeout"], options["device"])
        self.trainer = LockstepTrainer(job, self.ranks)

    def restore(self, states: list[Any]) -> list[str]:
        inexact, learner = [], self.trainer.learner
        if state := self.ranks.deal(states):
            learner.load_named_state(learner.named_state() | state["learner"])
            inexact = self.trainer.load_state_dict(state)
        return [reason for reasons in self.ranks.collect(inexact) for reason in reasons]

    def advance(self, until: int) -> Report:
        return self.trainer.advance(_SECONDS_BETWEEN_REPORTS, until, self.report_each_episode)

    def states(self, first_ranks: dict[str, bytes]) -> list[Any]:
        """Each with what its learner does not share with rank 0, such as a running baseline."""
        state = self.trainer.learner.named_state()
        own = {n: state[n] for n, digest in _digests(state).items() if digest != first_ranks[n]}
        return self.ranks.collect(_on_cpu(self.trainer.state_dict() | {"learner": own}))

    def close(self) -> None:
        self.trainer.close()


def _join(plan: Plan, learned: dict[str, Any], kept: dict[str, Any], stack: ExitStack) -> None:
    job = Job(plan)
    stack.enter_context(job.training())
    job.learner.load_named_state(learned)
    job.prepare(lambda event: None)
    kept["rank"] = stack.enter_context(closing(_Rank(job)))
    kept["rank"].restore([])


def _call(method: str, argument: object, kept: dict[str, Any], stack: ExitStack) -> None:
    getattr(kept["rank"], method)(argument)


def _on_cpu(state: Any) -> Any:
    """A pickled tensor would arrive on the sender's GPU."""
    if isinstance(state, dict):
        return {name: _on_cpu(value) for name, value in state.items()}
    return state.detach().cpu() if isinstance(state, torch.Tensor) else state


def _digests(state: dict[str, Any]) -> dict[str, bytes]:
    return {
        name: hashlib.sha256(
            value.numpy().tobytes() if isinstance(value, torch.Tensor) else pickle.dumps(value)
        ).digest()
        for name, value in _on_cpu(state).items()
    }
