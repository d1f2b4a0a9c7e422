"""Checks of advantage estimators and baselines, by nudging one input and watching the outputs."""

from collections.abc import Callable

import torch
from torch import Tensor

from pgzoo import tags
from pgzoo.authoring.checks.findings import Fault, Skip
from pgzoo.authoring.checks.testbed import Testbed
from pgzoo.base.seeds import own_streams
from pgzoo.learning.synthetic_batches import count_steps
from pgzoo.parts.batches import Rollout

Nudge = Callable[[Rollout, Tensor, Tensor], object]

_END = 2  # the row at which the first environment's first episode ends


def _estimate(bed: Testbed, ending: str, nudge: Nudge = lambda *_: None) -> Tensor:
    """Advantage and target, stacked, from a new estimator, with one episode boundary."""
    learner = bed.learner()
    rollout = learner.prepare(bed.batch())
    if not isinstance(rollout, Rollout) or len(rollout.reward) <= _END + 1:
        raise Skip("The feed's rollouts are too short to hold two episodes.")
    rollout.terminated[:-1] = rollout.truncated[:] = False
    rollout.terminated[-1] = bed.plan().provides(tags.WHOLE_EPISODES)
    rollout.terminated[_END, 0] = ending != "truncated"
    rollout.truncated[_END, 0] = ending != "terminated"
    count_steps(rollout)
    with own_streams(0), torch.no_grad():
        value = torch.randn(rollout.reward.shape)
        next_value = torch.where(rollout.continues, value.roll(-1, 0), torch.randn_like(value))
        nudge(rollout, value, next_value)
        inputs = {"reward": rollout.reward, "value": value, "next_value": next_value}
        before = {name: tensor.clone() for name, tensor in inputs.items()}
        outputs = torch.stack(learner.parts["advantage"](rollout, value, next_value))
    for name, tensor in inputs.items():
        if not torch.equal(tensor, before[name]):
            raise Fault(f"It changed its input {name} in place.")
    return outputs


def values_left_unchanged(bed: Testbed) -> None:
    _estimate(bed, "terminated")


def no_leak_across_episodes(bed: Testbed) -> None:
    first = torch.zeros_like(bed.batch().terminated)
    first[: _END + 1, 0] = True
    for ending in ("terminated", "truncated"):
        for nudged, victim in ((~first, "the episode before it"), (first, "other episodes")):

            def nudge(rollout: Rollout, *values: Tensor, where: Tensor = nudged) -> None:
                for tensor in (rollout.reward, *values):
                    tensor += where * torch.rand_like(tensor)

            before, after = (
                _estimate(bed, ending, each)[:, ~nudged] for each in (lambda *_: 0, nudge)
            )
            if not (
                _same_up_to_scale(before[0], after[0])
                and torch.allclose(before[1], after[1], atol=1e-5)
            ):
                raise Fault(
                    f"An episode's rewards or values leak into {victim}, across a {ending} step. "
                    "Cut the trace with rollout.continues."
                )


def _same_up_to_scale(before: Tensor, after: Tensor) -> bool:
    """Standardising over the batch is no leak."""
    one, other = ((x - x.mean()) / (x.std() + 1e-12) for x in (before, after))
    return torch.allclose(before, after, atol=1e-5) or torch.allclose(one, other, atol=1e-4)


def truncation_against_termination(bed: Testbed) -> None:
    def bootstraps(ending: str, row: int = _END) -> bool:
        return any(
            not torch.equal(_estimate(bed, ending), _estimate(bed, ending, nudge))
            for nudge in (lambda _, __, v: v[row, 0].add_(9), lambda _, __, v: v[row, 0].sub_(9))
        )

    if bootstraps("terminated") or bootstraps("both"):
        raise Fault("It bootstraps past a termination, where the next value must count as 0.")
    declared = {*bed.entry.provides, *bed.entry.requires}  # type: ignore[union-attr]
    if declared.isdisjoint(
        {tags.BOOTSTRAP, tags.VALUE_FUNCTION, tags.FULL_RETURNS}
    ) and bed.plan().provides(tags.WHOLE_EPISODES):
        raise Skip("It does not claim to bootstrap.")
    if not bootstraps("truncated"):
        raise Fault("It treats truncation as terminal: it must bootstrap from next_value there.")
    if not bed.plan().provides(tags.WHOLE_EPISODES) and not bootstraps("truncated", -1):
        raise Fault(
            "It treats a rollout's end as terminal: it must bootstrap from next_value there."
        )


def more_reward_more_credit(bed: Testbed) -> None:
    low, high = (
        _estimate(bed, "terminated", lambda rollout, *_, by=by: rollout.reward[1, 0].add_(by))
        for by in (-3, 3)
    )
    if not high[0, 1, 0] > low[0, 1, 0]:
        raise Fault("Raising a step's reward did not raise its advantage. Is a sign reversed?")


def blind_to_the_action(bed: Testbed) -> None:
    """What follows from a step's action must not enter that step's baseline."""

    def baseline_after(change: Callable[[Rollout], object]) -> Tensor:
        learner = bed.learner()
        rollout = learner.prepare(bed.batch())
        assert isinstance(rollout, Rollout)
        change(rollout)
        value: Tensor = learner.parts["baseline"](rollout)
        return value[0, 0]

    changes: dict[str, Callable[[Rollout], object]] = {
        "action": lambda rollout: rollout.action[0, 0].neg_().add_(1),
        "reward": lambda rollout: rollout.reward[0, 0].add_(5),
        "next observation": lambda rollout: rollout.next_observation[0, 0].add_(1),
    }
    for name, change in changes.items():
        if not torch.allclose(baseline_after(change), baseline_after(id), atol=1e-5):
            raise Fault(f"A step's baseline depends on its own {name}, which biases the gradient.")
