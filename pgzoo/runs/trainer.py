"""The training loop that every runner runs: collect, update, and again."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from pgzoo import tags
from pgzoo.envs.choice import make_batch
from pgzoo.errors import PgzooError, RunFailed, blame, describe
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.rollout import Transitions
from pgzoo.parts import Feed
from pgzoo.runs.collector import Collector
from pgzoo.runs.job import Job
from pgzoo.runs.player import Episode
from pgzoo.seeds import GlobalGenerators, Stream, derive_seed, own_streams


@dataclass
class Report:
    """Progress: totals so far, and the episodes that ended since the last report."""

    steps: int = 0
    updates: int = 0
    episodes: list[Episode] = field(default_factory=list)


class Trainer:
    """One of `workers` equal shares of a job. It seeds the global generators."""

    def __init__(self, job: Job, worker: int = 0, workers: int = 1) -> None:
        self.plan, self.learner = plan, learner = job.plan, job.learner
        options = plan.options
        GlobalGenerators.seed(derive_seed(options["seed"], Stream.ACTIONS, worker))
        assembly = Assembly(plan, learner.parts)
        self.feed: Feed = assembly.part("feed")
        self.explorer = assembly.part("explorer")

        seeds = [
            derive_seed(options["seed"], Stream.ENVS, worker, i) for i in range(options["envs"])
        ]
        cap = options["episode_cap"] if plan.provides(tags.WHOLE_EPISODES) else None
        budget = (options["steps"] + workers - 1 - worker) // workers
        act, self._update = job.fast.act(learner.agent, self.explorer), job.fast.update(learner)
        self.envs = make_batch(plan, seeds, cap)
        try:
            self.collector = Collector(plan, learner, self.envs, act, budget)
        except BaseException:
            self.close()
            raise
        self.updates = 0
        self._norms = [norm.numpy() for norm in learner.grad_norms]
        self._schedule = learner.schedule.numpy()
        self._anneal = options["lr_schedule"] == "linear"
        self._latest: tuple[Transitions, Mapping[str, Tensor]] | None = None

    @property
    def done(self) -> bool:
        return self.collector.steps >= self.collector.budget

    def advance(
        self, seconds: float, until: float = math.inf, to_episode_end: bool = False
    ) -> Report:
        """Train until the time is up or the steps reach `until`, ending on a whole update."""
        collector = self.collector
        until, deadline = min(until, collector.budget), time.monotonic() + seconds
        try:
            while collector.steps < until:
                self._iterate()
                if (to_episode_end and collector.finished) or time.monotonic() > deadline:
                    break
        except PgzooError:
            raise
        except (Exception, SystemExit) as error:
            part = self.plan.culprit(error)
            who = f"The {part.full_name}" if part else "Training"
            raise RunFailed(
                f"{who} failed at step {collector.steps:,}: {describe(error)}"
            ) from error
        return self.report()

    def report(self) -> Report:
        episodes, self.collector.finished = self.collector.finished, []
        return Report(self.collector.steps, self.updates, episodes)

    def metrics(self) -> dict[str, float]:
        if self._latest is None:
            return {}
        batch, scalars = self._latest
        with (
            own_streams(),
            torch.no_grad(),
            blame(RunFailed, f"The {self.plan.parts['updater']} failed"),
        ):
            scalars = {**scalars, **self.learner.updater.diagnose(self.learner.prepare(batch))}
            grad_norm = math.hypot(*map(float, self._norms))
            return {name: float(value) for name, value in scalars.items()} | {
                "grad_norm": grad_norm
            }

    def state_dict(self) -> dict[str, Any]:
        """All that is this trainer's own. The learner is saved apart, because workers share it."""
        explorer = self.explorer
        return {
            "updates": self.updates,
            "collector": self.collector.state_dict(),
            "feed": self.feed.state_dict(),
            "explorer": dict(explorer.state_dict()) if isinstance(explorer, nn.Module) else {},
            "generators": GlobalGenerators.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> list[str]:
        """Returns what could not be restored exactly."""
        self.updates = state["updates"]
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
        collector = self.collector
        if self._anneal:
            self._schedule[()] = 1 - collector.steps / collector.budget
        self._latest = None
        for batch in self.feed.batches(collector):
            self._latest = batch, self._update(batch)
            self.updates += 1
            for norm in self._norms:
                if not math.isfinite(norm.item()):
                    raise RunFailed(
                        f"The {self.plan.parts['updater']} got a NaN or infinite gradient in "
                        f"update {self.updates:,}, at step {collector.steps:,}. Try a lower --lr."
                    )
