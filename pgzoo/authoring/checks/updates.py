"""Checks of one update, for every part that has a hand in it."""

from itertools import product
from typing import Any

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.authoring.checks.findings import Fault, Skip
from pgzoo.authoring.checks.testbed import Testbed, learn
from pgzoo.base.seeds import own_streams
from pgzoo.base.torch_private import OperatorHook
from pgzoo.compiler.program import tensors_among
from pgzoo.parts.batches import Replayed, Rollout, Transitions


def inputs_left_unchanged(bed: Testbed) -> None:
    learner = bed.learner()
    batch = learner.prepare(next(iter(learner.split(bed.batch()))))
    before = [tensor.clone() for tensor in batch.tensors()]
    learner.updater(batch)
    names = [*batch.__match_args__, *getattr(batch, "notes", ())]
    for name, old, new in zip(names, before, batch.tensors(), strict=True):
        if not torch.equal(old, new):
            raise Fault(f"It changed the batch's {name} in place.")


def no_accidental_broadcast(bed: Testbed) -> None:
    learner, batch = bed.learner(), bed.batch()
    shape = batch.reward.shape
    sizes = {*shape, shape.numel(), learner.pieces_of(shape)[1]} - {1}

    def inspect(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator(*args, **kwargs)
        for tensor in tensors_among(result):
            if any(tensor.shape.count(size) > 1 for size in sizes):
                shapes = " and ".join(str(list(each.shape)) for each in tensors_among(args))
                raise Fault(
                    f"{shapes} became {list(tensor.shape)}, which pairs every sample with every "
                    "other. A [B, 1] tensor probably met a [B] one: squeeze it."
                )
        return result

    with OperatorHook(inspect):
        learn(learner, batch)


def gradient_reaches_every_weight(bed: Testbed) -> None:
    learner, batch = bed.learner(), bed.batch()
    before = {n: p.detach().clone() for n, p in learner.named_parameters() if p.requires_grad}
    for _ in range(4):
        learn(learner, batch)
    for name, parameter in learner.named_parameters():
        if name in before and torch.equal(parameter, before[name]):
            raise Fault(f"{name} never changed. It is detached, unused, or in no optimizer.")


def termination_and_truncation(bed: Testbed) -> None:
    plan = bed.plan()
    if _discounts_rightly(bed):
        return

    def depends_on_next_observation(terminated: bool) -> bool:
        outcomes = []
        for shift in (0, 1):
            batch = bed.batch()
            batch.terminated.fill_(terminated)
            batch.truncated.fill_(True)
            if isinstance(batch, Rollout):
                batch.step.zero_()
            batch.next_observation += shift
            outcomes.append(_weights_after(bed, batch))
        return not torch.equal(*outcomes)

    if depends_on_next_observation(terminated=True):
        raise Fault("It bootstraps past a termination, where nothing follows.")
    has_critic = plan.provides(tags.VALUE_FUNCTION) or "baseline" not in plan.parts
    if not (plan.provides(tags.BOOTSTRAP) and has_critic):
        raise Skip("Nothing in this mix bootstraps.")
    if not depends_on_next_observation(terminated=False):
        raise Fault("It treats truncation as terminal: the next observation's value is ignored.")


def _discounts_rightly(bed: Testbed) -> bool:
    """Whether a TD error follows the discount only where the episode goes on.

    The weights would mislead where a loss is linear, or where a model learns from the next step.
    """
    errors = []
    for terminated, share in product((False, True), (1, 0.5)):
        learner, batch = bed.learner(sync_every=1), bed.batch()
        if not (isinstance(batch, Replayed) and bed.plan().provides(tags.TD_ERRORS)):
            return False
        batch.terminated.fill_(terminated)
        batch.truncated.fill_(True)
        batch.discount.mul_(share)
        with own_streams(0):
            errors.append([learner.forward(batch) for _ in range(2)][-1]["td_error"])
    return not torch.equal(*errors[:2]) and torch.equal(*errors[2:])


def _weights_after(bed: Testbed, batch: Transitions) -> Tensor:
    learner = bed.learner()
    with own_streams(0):
        for _ in range(2):
            learn(learner, batch)
    return torch.cat([parameter.detach().flatten() for parameter in learner.parameters()])
