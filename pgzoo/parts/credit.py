"""Joins a baseline to an advantage estimator, in the same way for every on-policy updater."""

from typing import NamedTuple

import torch
from torch import Tensor

from pgzoo.parts.batches import Rollout
from pgzoo.parts.kinds import Advantage, Baseline
from pgzoo.parts.modes import evaluating


class Credit(NamedTuple):
    """Each is `[T, B]`. Only `value` carries a gradient."""

    value: Tensor
    advantage: Tensor
    target: Tensor


def assign_credit(rollout: Rollout, baseline: Baseline, estimator: Advantage) -> Credit:
    value = baseline(rollout)
    with torch.no_grad(), evaluating(baseline):
        online = value.detach()
        reference, next_value = baseline.bootstrap(rollout, online)
        advantage, target = estimator(rollout, reference, next_value)
        # A ratio that weighs the advantage would have to weigh this swap too.
        if reference is not online and not rollout.corrects_lag:
            # The return is built from the target network alone, so that its terms telescope.
            # What is subtracted from it is still the online value.
            advantage = advantage + reference - online
    return Credit(value, advantage, target)
