"""Native updates for a feed whose batches vary in size."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.base.seeds import own_streams
from pgzoo.compiler.native.machine import Machine
from pgzoo.compiler.program import NotCompilable
from pgzoo.compiler.steps import Building, RecordedStep
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import padded
from pgzoo.parallel.pooling import pooling
from pgzoo.parts.batches import Rollout, Transitions
from pgzoo.planning.plan import Plan
from pgzoo.training.compilation import (
    ignores_padding,
    record_updates,
    spare_learner,
)

# An update of a size that varies is recorded once it has come this often, since that takes as
# long as a hundred or two of them.
UPDATES_BEFORE_RECORDING = 100
_MOST_SIZES, _MOST_COUNTED = 12, 1000
_MOST_STEPS = 2**16  # in a batch


class OtherSizes:
    """Whole episodes are padded to one of a few sizes, if that changes nothing for the parts."""

    def __init__(self, plan: Plan, learner: Learner, machine: Machine) -> None:
        self._plan, self._learner, self._machine = plan, learner, machine
        self._may_pad = plan.provides(tags.WHOLE_EPISODES)
        self.load({})
        self._steps: dict[str, list[RecordedStep]] = {}

    def load(self, seen: Mapping[str, int]) -> None:
        self.seen = Counter(seen)
        """How often each size has come. It is saved, so that a resumed run switches as this one."""
        self._common = [*seen.values()].count(UPDATES_BEFORE_RECORDING)

    def update(self, piece: Transitions, batch: Transitions) -> Mapping[str, Tensor] | None:
        shape: tuple[int, ...] = tuple(batch.reward.shape)
        size, pad = str(tuple(piece.reward.shape)), False
        if piece is batch and isinstance(piece, Rollout) and shape[1] == 1 and self._may_pad:
            if not self._is_common(longer := f"up to {_rounded_up(shape[0])}", piece):
                return None
            if pad := self._pads:
                shape, size = (_rounded_up(shape[0]), 1), longer
        if not (pad or self._is_common(size, piece)):
            return None
        if size not in self._steps:
            self._steps[size] = []
            with Building.now(), own_streams(0), pooling(torch.clone), suppress(NotCompilable):
                records = record_updates(self._spare, shape, self._machine, pad)
                self._steps[size] = [r.step(self._learner, self._machine) for r in records]
        if not self._steps[size]:
            return None
        step, given = self._steps[size][self._learner.updater.phase], piece
        if not step.take((padded(given, shape[0]) if pad else given).arrays):  # type: ignore[arg-type]
            return None
        step.run()
        return step.outputs

    def _is_common(self, size: str, piece: Transitions) -> bool:
        """It counts this one too."""
        if self.seen[size] >= UPDATES_BEFORE_RECORDING:
            return True
        has_room = size in self.seen or len(self.seen) < _MOST_COUNTED
        if has_room and piece.reward.numel() <= _MOST_STEPS:
            self.seen[size] += self._common < _MOST_SIZES
            self._common += self.seen[size] == UPDATES_BEFORE_RECORDING
        return False

    @cached_property
    def _spare(self) -> Learner:
        with own_streams(0):
            return spare_learner(self._plan)

    @cached_property
    def _pads(self) -> bool:
        # A spare's gradient is no business of other ranks.
        with Building.now(), pooling(torch.clone):
            return ignores_padding(self._spare)


def _rounded_up(steps: int) -> int:
    """To 1 or 1½ times a power of two."""
    power = 1 << max(4, (steps - 1).bit_length())
    return power * 3 // 4 if 64 < steps <= power * 3 // 4 else power
