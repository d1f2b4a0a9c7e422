"""The training loop that every runner runs: collect, update, and again."""

import math
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from pgzoo import tags
from pgzoo.base.errors import PgzooError, RunFailed, blame, describe
from pgzoo.base.seeds import GlobalGenerators, Stream, derive_seed, own_streams
from pgzoo.base.tensors import default_device, place, quick_view
from pgzoo.learning.assembly import Assembly
from pgzoo.parts.batches import Transitions
from pgzoo.parts.kinds import Feed
from pgzoo.training.collector import RolloutCollector
from pgzoo.training.env_batches import make_batch
from pgzoo.training.job import Job
from pgzoo.training.live_steps import LiveSteps
from pgzoo.training.player import Episode

Results = Mapping[str, Tensor]


@dataclass
class Report:
    """Progress: totals so far, and the episodes that ended since the last report."""

    steps: int = 0
    updates: int = 0
    episodes: list[Episode] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


class Trainer:
    """One of `workers` equal shares of a job. It seeds the global generators."""

    def __init__(self, job: Job, worker: int = 0, workers: int = 1) -> None:
        self.plan, self.learner = plan, learner = job.plan, job.learner
        options = plan.options
        GlobalGenerators.seed(derive_seed(options["seed"], Stream.ACTIONS, worker))
        assembly = Assembly(plan, learner.parts)
        self.feed: Feed = assembly.part("feed")
        self.explorer = assembly.part("explorer")
        place([self.explorer], learner.agent.device)

        seeds = [
            derive_seed(options["seed"], Stream.ENVS, worker, i) for i in range(options["envs"])
        ]
        cap = options["episode_cap"] if plan.provides(tags.WHOLE_EPISODES) else None
        self._budget: int = (options["steps"] + workers - 1 - worker) // workers
        self._memory = learner.agent.blank_memory(options["envs"])
        self._steps = LiveSteps(job.fast, learner, self.explorer, self._memory)
        self.envs = make_batch(plan, seeds, cap)
        try:
            self.collector = RolloutCollector(
                plan, learner, self.envs, self._steps.act, self._budget
            )
        except BaseException:
            self.close()
            raise
        self.updates = 0
        self._norms = [quick_view(norm) for norm in learner.grad_norms]
        self._schedule = quick_view(learner.schedule)
        self._anneal = options["lr_schedule"] == "linear"
        self._catch_up = plan.provides(tags.LAG_CORRECTION)
        self._least_samples = learner.in_minibatches and math.prod(self.feed.shape or [0]) / 2
        self._period = learner.updater.period
        self._latest: tuple[Transitions, Results, Results] | None = None

    @property
    def done(self) -> bool:
        return self.collector.joint_steps >= self._budget

    def advance(
        self, seconds: float, until: float = math.inf, to_episode_end: bool = False
    ) -> Report:
        """Train until the time is up or the steps reach `until`, ending on a whole update."""
        collector = self.collector
        until, deadline = min(until, self._budget), time.monotonic() + seconds
        self._steps.watch()  # callbacks have run since the last call
        try:
            while collector.joint_steps < until:
                self._iterate()
                ended = to_episode_end and bool(collector.finished)
                if self._halts(ended or time.monotonic() > deadline):
                    break
        except PgzooError:
            raise
        except (Exception, SystemExit) as error:
            part = self.plan.culprit(error)
            who = f"The {part.full_name}" if part else "Training"
            raise RunFailed(
                f"{who} failed at step {collector.steps:,}: {describe(error)}"
            ) from error
        report = self.report()
        report.notices, self._steps.notices = self._steps.notices, []
        return report

    def report(self) -> Report:
        episodes, self.collector.finished = self.collector.finished, []
        return Report(self.collector.steps, self.updates, episodes)

    def metrics(self) -> dict[str, float]:
        if self._latest is None:
            return {}
        batch, opening, results = self._latest
        with (
            own_streams(),
            torch.no_grad(),
            default_device(self.learner.agent.device),
            blame(RunFailed, f"The {self.plan.parts['updater']} failed"),
        ):
            diagnosis = self.learner.updater.diagnose(self.learner.prepare(batch))
            results = {**opening, **results, **diagnosis}
            means = {name: float(torch.as_tensor(r).float().mean()) for name, r in results.items()}
            return means | {"grad_norm": math.hypot(*map(float, self._norms))}

    def state_dict(self) -> dict[str, Any]:
        """All that is this trainer's own. The learner is saved apart, because workers share it."""
        explorer = self.explorer
        return {
            "updates": self.updates,
            "grad_norms": [float(norm) for norm in self._norms],  # a phase may skip an optimizer
            "memory": self._memory,
            "collector": self.collector.state_dict(),
            "feed": self.feed.state_dict(),
            "explorer": dict(explorer.state_dict()) if isinstance(explorer, nn.Module) else {},
            "generators": GlobalGenerators.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> list[str]:
        """Returns what could not be restored exactly."""
        self.updates = state["updates"]
        for norm, saved in zip(self._norms, state["grad_norms"], strict=True):
            norm[()] = saved
        self._memory.copy_(state["memory"])
        self.feed.load_state_dict(state["feed"])
        if isinstance(self.explorer, nn.Module):
            self.explorer.load_state_dict(state["explorer"])
        with blame(RunFailed, f"The environment '{self.plan.env.name}' failed to replay"):
            lost = self.collector.load_state_dict(state["collector"])
        GlobalGenerators.load_state_dict(state["generators"])
        reason = f"{lost} of the environments did not replay the episode under way, and began anew"
        return [reason] if lost else []

    def close(self) -> None:
        self.envs.close()

    def _iterate(self) -> None:
        if self._anneal:
            self._schedule[()] = 1 - self.collector.joint_steps / self._budget
        self._latest = None
        for batch in self._batches():
            if self._least_samples and self.updates and batch.reward.numel() < self._least_samples:
                continue  # epochs on the budget's last few steps would spoil the final policy
            if self._catch_up:
                self.learner.pull()
            opening, pieces = self._split(batch)
            for piece in pieces:
                results = self._learn_from(piece)
            self.feed.review(results)
            self._latest = batch, opening, results

    def _halts(self, wish: bool) -> bool:
        return wish

    def _batches(self) -> Iterator[Transitions]:
        return iter(self.feed.batches(self.collector))

    def _split(self, batch: Transitions) -> tuple[Results, Iterable[Transitions]]:
        return self.learner.split(batch)

    def _learn_from(self, piece: Transitions) -> Results:
        if self._period > 1:
            self.learner.updater.phase = self.updates % self._period
        results = self._steps.update(piece)
        self.updates += 1
        for norm in self._norms:
            if not math.isfinite(norm.item()):
                raise RunFailed(
                    f"The {self.plan.parts['updater']} got a NaN or infinite gradient in update "
                    f"{self.updates:,}, at step {self.collector.steps:,}. Try a lower --lr."
                )
        return results
