"""The training loop that every runner runs: collect, update, and again."""

import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar
from weakref import WeakSet

import torch
from torch import Tensor, nn

from pgzoo import tags
from pgzoo.base.errors import PgzooError, RunFailed, blame, describe
from pgzoo.base.seeds import DerivedSeeds, GlobalGenerators, Stream, derive_seed, own_streams
from pgzoo.base.tensors import default_device, one_number
from pgzoo.compiler.listing import Listing
from pgzoo.compiler.native.machine import machine_if
from pgzoo.compiler.steps import repeated
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.minibatches import Minibatches
from pgzoo.parts.batches import Rollout, Transitions
from pgzoo.parts.kinds import Feed, MinibatchUpdater, Schedule
from pgzoo.planning.mix import LR_SCHEDULE
from pgzoo.planning.plan import Plan
from pgzoo.training.actor import Actor
from pgzoo.training.collector import RolloutCollector
from pgzoo.training.compilation import explorer_of
from pgzoo.training.cycle import Annealed, Cycle, Iteration
from pgzoo.training.env_batches import env_device, episode_cap, make_batch
from pgzoo.training.episode_log import Episode
from pgzoo.training.epoch_loop import EpochLoop
from pgzoo.training.job import Job
from pgzoo.training.live_steps import LiveSteps, Results
from pgzoo.training.player import OutOfTime

_USUAL_EPISODE = 512  # steps
_SETTLED_AFTER = 24  # iterations of a cycle, by which all their steps have been built
_LONGEST_CYCLE = 16  # iterations
_SLOWEST_REPEATED = 0.002  # seconds for an iteration. Beside more, its Python is nothing.


@dataclass
class Report:
    """Progress: totals so far, and the episodes that ended since the last report."""

    steps: int = 0
    updates: int = 0
    episodes: list[Episode] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


class Trainer:
    """One of `workers` equal shares of a job. It seeds the global generators."""

    alive: ClassVar[WeakSet[Trainer]] = WeakSet()

    def __init__(self, job: Job, worker: int = 0, workers: int = 1) -> None:
        self.plan, self.learner = plan, learner = job.plan, job.learner
        options = plan.options
        GlobalGenerators.seed(derive_seed(options["seed"], Stream.ACTIONS, worker))
        self.feed: Feed = Assembly(plan, learner.parts).part("feed")
        self.explorer = explorer_of(plan, learner)
        machine, shape = machine_if(plan.is_native), self.feed.shape

        seeds = DerivedSeeds(options["envs"], options["seed"], Stream.ENVS, worker)
        self._budget: int = (options["steps"] + workers - 1 - worker) // workers
        self._actor = actor = Actor(
            learner.agent, self.explorer, options["envs"], machine, env_device(plan)
        )
        self.envs = make_batch(plan, seeds, episode_cap(plan))
        length = _USUAL_EPISODE if shape is None else shape[0] if len(shape) > 1 else 1
        try:
            self.collector = RolloutCollector(plan, learner, self.envs, actor, self._budget, length)
            self._steps = LiveSteps(plan, job.fast, learner, self.collector, varies=shape is None)
        except BaseException:
            self.close()
            raise
        self.updates, self._notice = 0, ""
        self.alive.add(self)
        if job.demos is not None:
            self.feed.preload(job.demos)
        if not plan.provides(tags.LOCKSTEP):  # ranks end together, after an update
            self.collector.deadline = job.deadline
        self._norms = [one_number(norm) for norm in learner.grad_norms]
        self._statistics = self.collector.statistics
        self._annealed = _annealed(plan, learner)
        self._schedules = [each._replace(now=one_number(each.now)) for each in self._annealed]
        self._weight, self._usual_size = learner.batch_weight, 0.0
        self._minibatches = None
        if isinstance(learner.updater, MinibatchUpdater):
            self._minibatches = pieces = Minibatches(
                learner.updater, learner.agent.horizon, machine
            )
            self._epoch_loop = EpochLoop(
                lambda: self._learn_from(pieces.next(), self._rollout), learner.grad_norms, machine
            )
        lags = plan.provides(tags.LAG_CORRECTION) and plan.provides(tags.WORKER_PROCESSES)
        self._catch_up = repeated(learner.pull, machine) if lags else None
        self._least_samples = learner.in_minibatches and math.prod(self.feed.shape or [0]) / 2
        self._updater, self._period = learner.updater, learner.updater.period
        self._latest: tuple[Transitions, Results, Results] | None = None
        self._watches = not job.is_left_alone
        self._cycle: Cycle | None = None
        self._listed: list[Iteration] = []
        self._alike = 0  # iterations in a row of which the feed has promised a cycle
        self._may_repeat = learner.agent.device == "cpu" and not plan.provides(tags.LOCKSTEP)
        self._may_cycle = self._may_repeat and not (learner.in_minibatches or self.envs.has_gaps)

    @property
    def done(self) -> bool:
        return self._statistics.joint_steps >= self._budget

    def advance(
        self, seconds: float, until: float = math.inf, to_episode_end: bool = False
    ) -> Report:
        """Train until the time is up or the steps reach `until`, ending on a whole update."""
        collector = self.collector
        until, deadline = min(until, self._budget), time.monotonic() + seconds
        if self._watches:
            self._steps.watch()  # callbacks have run since the last call
        if self._steps.notices:
            self._cycle, self._listed = None, []
        try:
            while self._statistics.joint_steps < until:
                self._go_on(until, deadline, to_episode_end)
                ended = to_episode_end and bool(collector.finished)
                if self._halts(ended or time.monotonic() > deadline):
                    break
        except OutOfTime:
            self._cycle, self._listed, self._alike = None, [], 0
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
        if self.envs.notice != self._notice:
            self._notice = self.envs.notice
            report.notices.append(self._notice)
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
            scalars = {name: result for name, result in opening.items() if not result.dim()}
            results = {n: r for n, r in {**scalars, **results, **diagnosis}.items() if n != "stop"}
            means = {name: float(torch.as_tensor(r).float().mean()) for name, r in results.items()}
            return means | {"grad_norm": math.hypot(*self._grad_norms())}

    def state_dict(self) -> dict[str, Any]:
        """All that is this trainer's own. The learner is saved apart, because workers share it."""
        explorer = self.explorer
        return {
            "updates": self.updates,
            "grad_norms": self._grad_norms(),  # a phase may skip an optimizer
            "memory": self._actor.memory,
            "usual_size": self._usual_size,
            "sizes": dict(self._steps.other_sizes.seen) if self._steps.other_sizes else {},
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
        self._actor.memory.copy_(state["memory"])
        self._usual_size = state["usual_size"]
        if self._steps.other_sizes:
            self._steps.other_sizes.load(state["sizes"])
        self.feed.load_state_dict(state["feed"])
        if isinstance(self.explorer, nn.Module):
            self.explorer.load_state_dict(state["explorer"])
        with blame(RunFailed, f"The environment '{self.plan.env.name}' failed to replay"):
            lost = self.collector.load_state_dict(state["collector"])
        GlobalGenerators.load_state_dict(state["generators"])
        reason = f"{lost} of the environments did not replay the episode under way, and began anew"
        return [reason] if lost else self.envs.doubts[:1]

    def close(self) -> None:
        self.envs.close()

    def _grad_norms(self) -> list[float]:
        return [float(norm[()]) for norm in self._norms]

    def _go_on(self, until: float, deadline: float, to_episode_end: bool) -> None:
        """One iteration, or many without their Python."""
        length = self._may_cycle and self._steps.can_repeat and self.feed.cycle(self.envs.count)
        if not 0 < length <= _LONGEST_CYCLE:
            self._cycle, self._listed, self._alike = None, [], 0
            self._iterate()
        elif self._cycle is None:
            self._alike += 1
            self._iterate() if self._alike < _SETTLED_AFTER * length else self._list(length)
        elif done := self._cycle.repeat(until, self._budget, deadline, to_episode_end):
            steps, updates, self._latest = done
            self.feed.skip(steps)
            self.updates += updates
            self._require_finite_norms()
        else:
            self._iterate()
            self._cycle.position = (self._cycle.position + 1) % len(self._cycle)

    def _list(self, length: int) -> None:
        listing, before, began = Listing(), self.updates, time.perf_counter()
        with Listing.into(listing):
            self._iterate()
        seconds, listed = time.perf_counter() - began, self._listed
        listed.append(Iteration(listing.calls, seconds, self.updates - before, self._latest))
        if not listing.is_whole or seconds > _SLOWEST_REPEATED or len(listed) > _LONGEST_CYCLE:
            self._listed, self._alike = [], 0
        elif not len(listed) % length and not sum(each.updates for each in listed) % self._period:
            self._cycle = Cycle(listed, self.collector, self._annealed, self.learner.grad_norms)

    def _iterate(self) -> None:
        progress = self._statistics.joint_steps / self._budget
        for place, schedule, start, end in self._schedules:
            place[()] = schedule(progress, start, end)
        self._latest = None
        for batch in self._batches():
            if self._catch_up:
                self._catch_up()
            if self._weight is not None:
                self._weigh(batch, self._weight)
            if self._minibatches is None:
                opening: Results = {}
                results = self._learn_from(batch, batch)
            elif self.updates and batch.reward.numel() < self._least_samples:
                continue  # epochs on the budget's last few steps would spoil the final policy
            else:
                opening, results = self._learn_in_epochs(batch, self._minibatches)
            self.feed.review(results)
            self._latest = batch, opening, results

    def _weigh(self, batch: Transitions, weight: Tensor) -> None:
        """A mean over the batch times this is a sum over a divisor set by earlier batches."""
        size = self._samples_for_each_update(batch)
        usual = self._usual_size or size
        weight.fill_(size / usual)
        self._usual_size = usual + (size - usual) / 4

    def _learn_in_epochs(
        self, batch: Transitions, minibatches: Minibatches
    ) -> tuple[Results, Results]:
        assert isinstance(batch, Rollout)
        batch = batch.to(self.learner.agent.device)
        opening = self._steps.begin(batch)
        self._rollout: Rollout = batch
        left = self._most_pieces()
        repeats = self._may_repeat and self._period == 1 and self._steps.are_recorded()
        for count in minibatches.epochs(batch, opening):
            count, left = min(count, left), left - count
            while count > 0:
                before = self.updates
                done, results = self._epoch_loop.run(minibatches.batch if repeats else None, count)
                self.updates, count = before + done, count - done
                self._require_finite_norms()
                if "stop" in results and self._anyone(bool(results["stop"])):
                    return opening, results
        return opening, results

    def _learn_from(self, piece: Transitions, batch: Transitions) -> Results:
        if self._period > 1:
            vars(self._updater)["phase"] = self.updates % self._period  # a module's own is slow
        results = self._steps.update(piece, batch)
        self.updates += 1
        self._require_finite_norms()
        return results

    def _require_finite_norms(self) -> None:
        for norm in self._norms:
            if not math.isfinite(norm[()]):
                raise RunFailed(
                    f"The {self.plan.parts['updater']} got a NaN or infinite gradient in update "
                    f"{self.updates:,}, at step {self.collector.steps:,}. Try a lower --lr."
                )

    # Ranks do each of these together.

    def _halts(self, wish: bool) -> bool:
        return wish

    def _anyone(self, wish: bool) -> bool:
        return wish

    def _batches(self) -> Iterator[Transitions]:
        return self.feed.batches(self.collector)

    def _samples_for_each_update(self, batch: Transitions) -> float:
        return batch.reward.numel() / self.learner.pieces_of(batch.reward.shape)[0]

    def _most_pieces(self) -> int:
        return sys.maxsize


def _annealed(plan: Plan, learner: Learner) -> list[Annealed]:
    """Where each scheduled number lies, with its schedule, its start and its end."""
    parts, annealing = learner.parts, learner.parts["annealing"]
    found = [(now, parts["schedule"], *annealing.ends[n]) for n, now in annealing.values().items()]
    found += [(learner.schedule, parts[LR_SCHEDULE], 1.0, 0.0)] if LR_SCHEDULE in parts else []
    if plan.is_warm:
        hold = plan.options["hold_policy"] / plan.options["steps"]
        rate = partial(_after_a_hold, parts.get(LR_SCHEDULE), hold * bool(learner.critics), hold)
        found.append((learner.policy_schedule, rate, 1.0, 0.0))
    return [Annealed(*each) for each in found]


def _after_a_hold(
    schedule: Schedule | None, hold: float, rise: float, progress: float, start: float, end: float
) -> float:
    """A warm policy waits for its critic. Its rate then rises, since the optimizer is cold."""
    gate = min(1.0, max(0.0, (progress - hold) / rise)) if rise else 1.0
    return gate * (schedule(progress, start, end) if schedule else start)
