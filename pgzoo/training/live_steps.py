"""A trainer's steps: their records while those hold, and the parts' own code after that."""

from collections.abc import Callable, Mapping

from torch import Tensor

from pgzoo.base.errors import is_built_in
from pgzoo.compiler.assumptions import Watch, may_change_at_any_step
from pgzoo.compiler.listing import Listing
from pgzoo.envs.tensor_batch import TensorBatch
from pgzoo.learning.learner import Learner
from pgzoo.parts.batches import Rollout, Transitions
from pgzoo.planning.plan import Plan
from pgzoo.training.actor import Actor
from pgzoo.training.collector import RolloutCollector
from pgzoo.training.compilation import (
    FastSteps,
    Record,
    machine_for,
)
from pgzoo.training.other_sizes import OtherSizes
from pgzoo.training.player import Player

Results = Mapping[str, Tensor]


def recorded_acting(actor: Actor, record: Record) -> Callable[[], object]:
    arguments, results = (
        (actor.row, actor.step),
        {n: actor.results[n] for n in record.program.outputs},
    )
    if actor.agent.device == actor.device:
        return record.step(
            actor.root, actor.machine if actor.row.is_cpu else None, arguments, results
        ).run
    step = record.step(actor.root, None)

    def through_the_device() -> None:
        step.take(arguments)
        step.run()
        for name, result in results.items():
            result.copy_(step.outputs[name])

    return through_the_device


def recorded_stepping(player: Player, envs: TensorBatch, record: Record) -> Callable[[], object]:
    machine = player.actor.machine if envs.device == "cpu" else None
    return record.step(envs.root, machine, (player.actor.results["sent"], player.is_active)).run


class LiveSteps:
    def __init__(
        self, plan: Plan, fast: FastSteps, learner: Learner, player: RolloutCollector, varies: bool
    ) -> None:
        """`varies` says that the feed's batches have no usual shape."""
        self.notices: list[str] = []
        self._player, actor, envs = player, player.actor, player.envs
        self._learner, self._actor, self._on_cpu = learner, actor, learner.agent.device == "cpu"
        machine = machine_for(plan)
        self._updates = [] if varies else [r.step(learner, machine) for r in fast.updates]
        self._begin = fast.begin and fast.begin.step(learner, machine)
        self.other_sizes = (
            OtherSizes(plan, learner, machine) if varies and fast.act and machine else None
        )
        self._recorded = fast.act is not None
        self._env_watch = Watch([])

        read = [(r, r.assumptions.places(learner)) for r in (*fast.updates, fast.begin) if r]
        read += [(fast.act, fast.act.assumptions.places(actor.root))] if fast.act else []
        if fast.env and isinstance(envs, TensorBatch):
            self._follow(fast.env, envs)
        self._watch = Watch(place for _, places in read for place in places)
        often = Watch(filter(may_change_at_any_step, self._watch.places))
        self._watch_each_step = often if often.places else None
        self._has_own_feed = is_built_in(plan.parts["feed"].module)
        if fast.act:
            self._act = recorded_acting(actor, fast.act)
            self._choose_acting()
        for record, places in read:
            self._drop_records(record.assumptions.broken_in(places))

    @property
    def can_repeat(self) -> bool:
        """Whether the records hold across rollouts, for as long as no callback runs."""
        return bool(self._updates) and self._actor.act is self._act

    def are_recorded(self) -> bool:
        """Whether updates still are, after whatever Python has just run."""
        self._watch_step()
        return bool(self._updates)

    def begin(self, rollout: Rollout) -> Results:
        """`learner.begin`, or the same but faster."""
        self._watch_step()
        if self._begin and self._begin.take(rollout.arrays):
            self._begin.run()
            return self._begin.outputs
        return self._learner.begin(rollout)

    def update(self, piece: Transitions, batch: Transitions) -> Results:
        """`learner.forward(piece)`, or the same but faster. The piece is of this batch."""
        if self.are_recorded():
            step = self._updates[self._learner.updater.phase]
            if step.take(
                piece.arrays if self._on_cpu else piece.tensors()
            ):  # a last, short one differs
                step.run()
                return step.outputs
        if self.other_sizes and (results := self.other_sizes.update(piece, batch)) is not None:
            return results
        Listing.spoil()
        return self._learner.forward(piece)

    def watch(self) -> None:
        """Call this whenever callbacks have run."""
        self._drop_records(self._watch.change())
        if changed := self._env_watch.change():
            self._player.step_envs, self._env_watch = self._player.step_envs_in_python, Watch([])
            self._choose_acting()
            self.notices.append(_changed("The environment runs as Python", changed))

    def _watch_step(self) -> None:
        """After any Python that may have changed what the records rest on."""
        if self._watch_each_step:
            self._drop_records(self._watch_each_step.change())

    def _follow(self, record: Record, envs: TensorBatch) -> None:
        places = record.assumptions.places(envs.root)
        if changed := record.assumptions.broken_in(places):
            self.notices.append(_changed("The environment runs as Python", changed))
        else:
            self._player.step_envs = recorded_stepping(self._player, envs, record)
            self._env_watch = Watch(places)

    def _choose_acting(self) -> None:
        """An environment or a feed that runs as Python may change a value between two steps."""
        player = self._player
        others_run = player.step_envs == player.step_envs_in_python or not self._has_own_feed
        if self._recorded:
            is_watched = others_run and self._watch_each_step
            self._actor.act = self._act_watchfully if is_watched else self._act

    def _act_watchfully(self) -> None:
        self._watch_step()
        self._act() if self._recorded else self._actor.act_eagerly()

    def _drop_records(self, changed: str | None) -> None:
        if changed and self._recorded:
            self._recorded, self._updates, self._begin, self.other_sizes = False, [], None, None
            self._actor.act = self._actor.act_eagerly
            self._watch, self._watch_each_step = Watch([]), None
            self.notices.append(_changed("Running eagerly", changed))


def _changed(consequence: str, place: str) -> str:
    return (
        f"{consequence} from here on: {place} has changed since the steps were traced. "
        "To stay fast, keep it in a tensor and change that in place."
    )
