"""Checks of the kinds of part that have no file of checks to themselves."""

import math
from contextlib import closing

import torch
from torch import Tensor, nn

from pgzoo import tags
from pgzoo.authoring.checks.findings import Fault, Skip, Warn
from pgzoo.authoring.checks.testbed import Testbed
from pgzoo.learning.assembly import Assembly
from pgzoo.parts.kinds import Policy, WeightLayout
from pgzoo.training.job import Job
from pgzoo.training.trainer import Trainer

_SAMPLES = 20_000
_MOST_SYNCS = 20_000


def _uneven_output(policy: Policy, rows: int) -> Tensor:
    """One output that is far from uniform, repeated."""
    width = policy(torch.zeros(1, 2)).shape[-1]
    return torch.linspace(0.7, -0.6, width).repeat(rows, 1).requires_grad_()


def _require_no_score(policy: Policy, output: Tensor, action: Tensor, fault: str) -> None:
    """Under samples from π, the mean of ∇log π is 0. The policy gradient rests on that."""
    log_prob = policy.distribution(output).log_prob(action.detach())
    (score,) = torch.autograd.grad(log_prob.sum(), output)
    if (score.mean(0).abs() > 5 * score.std(0) / len(score) ** 0.5 + 1e-6).any():
        raise Fault(fault)


def log_prob_matches_samples(bed: Testbed) -> None:
    if not bed.plan().provides(tags.STOCHASTIC_POLICY):
        raise Skip("It is deterministic.")
    policy = bed.learner().agent.policy
    output = _uneven_output(policy, _SAMPLES)
    distribution = policy.distribution(output)
    action = distribution.sample()
    _require_no_score(policy, output, action, "log_prob is not the density that sample draws from.")
    surprise, entropy = -distribution.log_prob(action).detach(), distribution.entropy()[0].item()
    if abs(surprise.mean() - entropy) > 5 * surprise.std() / _SAMPLES**0.5 + 1e-4:
        raise Fault(f"entropy is {entropy:.3f}, but −log_prob averages {surprise.mean():.3f}.")


def explores_as_declared(bed: Testbed) -> None:
    plan, policy = bed.plan(envs=4000), bed.learner().agent.policy
    output = _uneven_output(policy, 4000)
    with torch.no_grad():
        action = Assembly(plan).part("explorer")(
            policy.distribution(output), torch.ones(4000).long()
        )
    if (action == action[0]).all():
        raise Fault("Every environment got the same action. Draw noise for each row.")
    if plan.provides(tags.SAMPLED_ACTIONS):
        _require_no_score(policy, output, action, "It claims to sample the policy, and does not.")


def rows_stay_apart(bed: Testbed) -> None:
    module = Assembly(bed.plan()).part("network")(3, extra_inputs=1).eval()
    features = torch.randn(5, 7, bed.learner().prepare(bed.batch()).observation.shape[-1] + 1)
    together, alone = module(features), module(features[1, :2])
    if together.shape != (5, 7, 3):
        shapes = f"{list(features.shape)} gave {list(together.shape)}"
        raise Fault(f"{shapes}, where [5, 7, 3] was expected.")
    if not torch.allclose(together[1, :2], alone, atol=1e-5):
        raise Fault(
            "A row's output depends on the rest of its batch, so acting and learning differ."
        )


def learning_sees_what_acting_saw(bed: Testbed) -> None:
    with closing(Trainer(Job(bed.plan()))) as trainer, torch.no_grad():
        for length in (3, 41):  # the second begins inside an episode
            rollout = trainer.learner.prepare(trainer.collector.segment(length))
        output = trainer.learner.agent.policy(rollout.observation)
    if not torch.allclose(output, rollout.policy_output, rtol=1e-3, atol=1e-5):
        raise Fault("With the same weights, the policy's output differs from when it acted.")


def target_follows_online(bed: Testbed) -> None:
    sync = Assembly(bed.plan()).part("target-sync")
    online = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    target = sync.follow(online)
    if target is online:
        raise Skip("It keeps no target network.")
    sync.bind()
    for tensor in online.state_dict().values():
        tensor.fill_(9)
    for _ in range(_MOST_SYNCS // 50):
        for _ in range(50):
            sync()
        if any((tensor != 9).any() for tensor in online.state_dict().values()):
            raise Fault("It changed the online network. The copy is reversed: write into target.")
        behind = [
            name for name, tensor in target.state_dict().items() if ((tensor - 9).abs() > 4).any()
        ]
        if not behind:
            return
    raise Fault(
        f"The target's {behind[0]} was not halfway to the online one after {_MOST_SYNCS:,} updates."
    )


def descends_a_bowl(bed: Testbed) -> None:
    layout = WeightLayout(map(torch.Size, ((17, 19), (19,), (), (3, 2, 2, 2))))
    rule, goal = Assembly(bed.plan()).make_rule(layout), torch.randn(layout.size)
    weights = torch.zeros(layout.size)
    for _ in range(200):
        before = weights.clone()
        step = rule(weights - goal, weights)
        if not torch.equal(weights, before):
            raise Fault("It changed the weights. Return the step, and the core takes it.")
        weights -= 0.01 * step
    if not (weights - goal).norm() < 0.95 * goal.norm():
        raise Fault(
            "Its steps do not lower a simple loss. They are subtracted: is a sign reversed?"
        )


def goes_from_start_to_end(bed: Testbed) -> None:
    schedule = Assembly(bed.plan()).part("schedule")
    values = [float(schedule(step / 1000, 3.0, 1.0)) for step in range(1001)]
    if not all(map(math.isfinite, values)):
        raise Fault("It gives NaN or infinity at some progress from 0 to 1.")
    if float(schedule(0.0, 3.0, 1.0)) != values[0]:
        raise Fault("It keeps state. A resumed run gives it only the progress.")
    if abs(values[0] - 3) > 0.02 or abs(values[-1] - 1) > 0.1:
        raise Warn(f"From 3 to 1, it begins at {values[0]:.3g} and ends at {values[-1]:.3g}.")


def rewards_are_finite_and_leave_the_batch(bed: Testbed) -> None:
    learner, batch = bed.learner(), bed.batch()
    batch = learner.prepare(batch)
    before = [tensor.clone() for tensor in batch.tensors()]
    for _ in range(3):
        if not learner.parts["reward"](batch).isfinite().all():
            raise Fault("It gives NaN or infinity.")
    if not all(map(torch.equal, before, batch.tensors(), strict=True)):
        raise Fault("It changed the batch in place. Return new rewards.")


def only_true_transitions(bed: Testbed) -> None:
    with closing(Trainer(Job(bed.plan()))) as trainer:
        while not trainer.done:
            before = trainer.collector.steps
            for batch in trainer.feed.batches(trainer.collector):
                cue, index = batch.next_observation[..., -2:].unbind(-1)
                if not torch.equal(batch.observation[..., -2:], torch.stack((cue, index - 1), -1)):
                    raise Fault("A next observation does not follow from its observation.")
                ends = ((cue == 1) & (index == 3), index == 4)
                if not all(
                    map(torch.equal, (batch.terminated, batch.truncated), ends, strict=True)
                ):
                    raise Fault("Its terminated or truncated flags are not the environment's.")
            if trainer.collector.steps == before:
                raise Fault("It collected nothing, so a run would never end.")
