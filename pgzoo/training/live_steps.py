"""A trainer's two steps: their records while those hold, and the parts' own code after that."""

from collections.abc import Mapping, Sequence
from itertools import chain

import torch
from torch import Tensor

from pgzoo.compiler.assumptions import Watch, may_change_at_any_step
from pgzoo.learning.learner import Learner
from pgzoo.parts.batches import Transitions
from pgzoo.parts.kinds import Explorer
from pgzoo.parts.leaves import Array
from pgzoo.training.compilation import FastSteps


class LiveSteps:
    def __init__(
        self, fast: FastSteps, learner: Learner, explorer: Explorer, memory: Tensor
    ) -> None:
        self.notices: list[str] = []
        self._learner, self._on_cpu = learner, learner.agent.device == "cpu"
        self._act_eagerly = learner.agent.acting(explorer, memory)
        steps = {name: fast.step(name, learner, explorer, memory) for name in fast.programs}
        self._act = steps.pop("act", None)
        self._updates = list(steps.values())

        read = fast.places_read(learner, explorer, memory)
        self._watch = Watch(chain(*read.values()))
        often = Watch(filter(may_change_at_any_step, self._watch.places))
        self._watch_each_step = often if often.places else None
        for name, places in read.items():
            self._drop_records(fast.assumptions[name].broken_in(places))

    def act(self, row: Array, step: Array) -> Sequence[Array]:
        if self._watch_each_step:
            self._drop_records(self._watch_each_step.change())
        if self._act is None:
            return self._act_eagerly(row, step)
        if self._on_cpu:
            return self._act(row, step)
        return [each.cpu().numpy() for each in self._act(*map(torch.from_numpy, (row, step)))]

    def update(self, batch: Transitions) -> Mapping[str, Tensor]:
        """`learner.forward`, or the same but faster."""
        if self._watch_each_step:
            self._drop_records(self._watch_each_step.change())
        if self._updates:
            step = self._updates[self._learner.updater.phase]
            arrays = batch.arrays if self._on_cpu else batch.tensors()
            if step.fits(arrays):  # a run's last, short batch does not
                step(*arrays)
                return step.outputs
        return self._learner.forward(batch)

    def watch(self) -> None:
        """Call this whenever callbacks have run."""
        self._drop_records(self._watch.change())

    def _drop_records(self, changed: str | None) -> None:
        if changed and self._act:
            self._act, self._updates = None, []
            self._watch, self._watch_each_step = Watch([]), None
            self.notices.append(
                f"Running eagerly from here on: {changed} has changed since the steps were traced. "
                "To stay fast, keep it in a tensor and change that in place."
            )
