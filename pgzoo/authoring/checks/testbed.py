"""Finds a mix in which a part can be tried."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pgzoo import tags
from pgzoo.authoring.checks.findings import Fault
from pgzoo.authoring.checks.tasks import Clock, in_spaces
from pgzoo.base.names import keyword
from pgzoo.base.seeds import own_streams
from pgzoo.base.specs import KINDS, PartSpec, Recipe
from pgzoo.discovery.registry import Registry
from pgzoo.learning.assembly import Assembly
from pgzoo.learning.learner import Learner
from pgzoo.learning.synthetic_batches import EPISODES_SHAPE, random_rows, trial_batch
from pgzoo.parts.batches import Transitions
from pgzoo.planning.mix import Mix, spaces_for
from pgzoo.planning.plan import Plan
from pgzoo.planning.planner import make_plan
from pgzoo.planning.request import Request
from pgzoo.run_folder.events import Result
from pgzoo.training.api import train_plan

# Batch dimensions are primes that no other dimension has, so a broadcast shows in a shape.
_SMALL = {"envs": 7, "rollout_steps": 5, "batch_size": 13, "hidden": (16,), "warmup_steps": 70}
_SHORT = {"steps": 700, "updates_per_step": 0.1, "epochs": 2, "n_step": None, "eval_episodes": 0}
_PLAIN = {"compile": "off", "threads": 1, "log_every": 250}


@dataclass(frozen=True)
class Testbed:
    entry: PartSpec | Recipe
    mix: Mix
    compile: bool

    def plan(self, task: Any = Clock, **wishes: Any) -> Plan:
        """A wish for an option that the mix lacks is dropped."""
        mix, known = self.mix, self.mix.options()
        settings = {k: v for k, v in (_SMALL | _SHORT | _PLAIN | wishes).items() if k in known}
        settings |= {keyword(kind): name for kind, name in mix.named.items()}
        settings |= {
            "algo": mix.recipe.name,
            "preset": "none",
            "loggers": [p.name for p in mix.loggers],
        }
        settings["env"] = partial(in_spaces, task, mix.space_tags)
        if self.entry.kind == "vector-env":
            settings |= {"env": self.entry.name, "envs": 11}
        return make_plan(Request(settings, registry=mix.registry))

    def train(self, task: Any = Clock, **wishes: Any) -> Result:
        with tempfile.TemporaryDirectory() as folder:
            return train_plan(self.plan(task, **wishes), folder, (), progress=False)

    def learner(self, **wishes: Any) -> Learner:
        """A new one, the same each time."""
        learner = Learner(self.plan(**wishes))
        with own_streams(0):
            learner.agent.encoder.observe(random_rows(learner.agent, (8,)).numpy())
        return learner

    def batch(self) -> Transitions:
        """Raw experience in the feed's shape, the same each time."""
        shape = Assembly(self.plan()).part("feed").shape or EPISODES_SHAPE
        with own_streams(0):
            return trial_batch(self.learner().agent, shape)


def learn(
    learner: Learner,
    batch: Transitions,
    update: Callable[[Transitions, Transitions], object] | None = None,
) -> None:
    """All the updates that a trainer would make from a batch."""
    for piece in learner.split(batch):
        update(piece, batch) if update else learner.forward(piece)
        learner.updater.phase = (learner.updater.phase + 1) % learner.updater.period


def find_testbed(entry: PartSpec | Recipe, registry: Registry, compile: bool) -> Testbed:
    recipes = [entry] if isinstance(entry, Recipe) else registry.recipes()
    mixes = [Mix(registry, recipe, {}, space) for recipe in recipes for space in spaces_for(entry)]
    if isinstance(entry, PartSpec) and entry.kind == "logger":
        mixes = [replace(mix, loggers=[entry]) for mix in mixes]
    elif isinstance(entry, PartSpec) and entry.kind in KINDS:
        mixes = [mix.with_part(entry) for mix in mixes]
        if not any(mix.works() for mix in mixes):
            others = [
                part for part in registry.parts() if part.kind in KINDS and part.kind != entry.kind
            ]
            mixes += [mix.with_part(part) for mix in mixes for part in others]
    working = [mix for mix in mixes if mix.works()]
    if not working:
        lacking = [tag for mix in mixes[:2] for part, tag in mix.unmet()]
        raise Fault(
            f"No mix of the known parts can run it. One lacks: {', '.join(dict.fromkeys(lacking))}."
        )
    return Testbed(entry, max(working, key=_thoroughness), compile)


def _thoroughness(mix: Mix) -> tuple[bool, ...]:
    """A run in one process repeats exactly, and batches of several steps show more faults."""
    provided = {tag for part in mix.parts().values() for tag in part.provides}
    return (
        tags.WORKER_PROCESSES not in provided,
        tags.WHOLE_EPISODES not in provided,
        mix.recipe.options.get("rollout_steps") != 1,
    )
