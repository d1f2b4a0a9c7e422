"""Gives a new run's learner another run's weights, or a policy cloned from demonstrations."""

from dataclasses import replace
from itertools import cycle
from pathlib import Path

import torch
from torch import nn

from pgzoo.base.errors import Refused
from pgzoo.base.seeds import Stream, derive_seed, own_streams
from pgzoo.learning.imitation import imitate
from pgzoo.learning.learner import Learner
from pgzoo.parts.batches import Rollout
from pgzoo.planning.plan import Plan
from pgzoo.run_folder.reader import SavedRun
from pgzoo.training.demonstrations import played, recorded
from pgzoo.training.loading import load_learner


def warm_start(plan: Plan, learner: Learner) -> Rollout | None:
    """Returns the demonstrations, if there are any."""
    assert plan.start is not None
    init, source, demos = plan.start.init, plan.start.demos, None
    with own_streams(derive_seed(plan.options["seed"], Stream.DEMONSTRATIONS)):
        if init is not None:
            _take_over(plan, learner, init)
        if isinstance(source, Path) and (source / "run.json").is_file():
            source = _stored(plan, source, "--demos")[1].agent
        if callable(source):
            demos, chosen = played(plan, source)
            imitate(plan, learner, replace(demos, action=chosen))
        elif source is not None:
            imitate(plan, learner, demos := recorded(plan, learner, source))
    if learner.target_sync is not None:
        learner.target_sync.catch_up()
    return demos


def _stored(plan: Plan, run: Path, flag: str) -> tuple[Plan, Learner]:
    saved = SavedRun(run, "eval")
    files = [plugin.origin for plugin in plan.plugins if plugin.is_file]
    theirs = saved.plan({"plugins": files}, needs_env=False)
    if why := theirs.spaces.misfit(plan.spaces, by_policy=flag == "--demos"):
        raise Refused(f"{flag} {run} does not fit '{plan.env.name}': {why}.")
    warm = replace(theirs, task={**theirs.task, "init": str(run)})  # so it lists its critics
    return theirs, load_learner(saved, warm, "latest")


@torch.no_grad()
def _take_over(plan: Plan, learner: Learner, run: Path) -> None:
    theirs, old = _stored(plan, run, "--init")
    if why := _misfit(learner.agent, old.agent):
        raise Refused(
            f"The policy of '{run}' does not fit this run's: {why}. Leave the options of its "
            "network and its policy as they were, or imitate it with --demos."
        )
    for name in ("agent", "reward_scaler"):
        learner.get_submodule(name).load_state_dict(old.get_submodule(name).state_dict())
    # Such as a running baseline, or SAC's temperature. Optimizers begin anew.
    alike = tuple(f"{key}." for key, spec in plan.parts.items() if theirs.parts.get(key) == spec)
    stored = old.named_state()
    for name, own in learner.named_state().items():
        fits = getattr(stored.get(name), "shape", None) == getattr(own, "shape", ...)
        if fits and name.startswith(alike):
            own.copy_(stored[name])
    for own, critic in zip(learner.critics, cycle(old.critics)):
        if not _misfit(own, critic):
            own.load_state_dict(critic.state_dict())


def _misfit(ours: nn.Module, theirs: nn.Module) -> str:
    new, old = (
        {name: [*getattr(value, "shape", ())] for name, value in each.state_dict().items()}
        for each in (ours, theirs)
    )
    differing = (name for name in {**new, **old} if new.get(name) != old.get(name))
    name = next(differing, "")
    return (
        name and f"{name} is {old.get(name, 'missing')} there, and {new.get(name, 'missing')} here"
    )
