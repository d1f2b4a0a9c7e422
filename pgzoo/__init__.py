"""A zoo of policy-gradient algorithms whose parts are plugins.

This module is the whole public API. Names that need torch are imported at their first use, so
that plugins can be listed without it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from pgzoo import tags
from pgzoo.errors import PgzooError, Refused, RunFailed
from pgzoo.hookspecs import hookimpl
from pgzoo.options import Option
from pgzoo.specs import PartSpec, Recipe

if TYPE_CHECKING:
    from pgzoo.api import evaluate, load, resume, train
    from pgzoo.envs.batch import EnvBatch
    from pgzoo.envs.spaces import ActionLayout, ObservationLayout, Spaces
    from pgzoo.learning.agent import Agent
    from pgzoo.learning.credit import assign_credit
    from pgzoo.learning.layers import linear, tanh
    from pgzoo.learning.optimizer import MakeOptimizer, Optimizer
    from pgzoo.learning.rollout import Rollout, Transitions, discounted_sum
    from pgzoo.learning.targets import TargetSync
    from pgzoo.memory import require_memory
    from pgzoo.parts import (
        Advantage,
        Baseline,
        Distribution,
        Explorer,
        Feed,
        Network,
        Policy,
        Runner,
        Updater,
    )
    from pgzoo.processes import Channel, WorkerPool
    from pgzoo.runs.collector import Collector
    from pgzoo.runs.evaluation import Evaluation
    from pgzoo.runs.events import (
        Compiling,
        Event,
        Finished,
        Metrics,
        Notice,
        Progress,
        Result,
        Started,
        StopTraining,
    )
    from pgzoo.runs.job import Job
    from pgzoo.runs.trainer import Report, Trainer

_LAZY = {
    "api": "evaluate load resume train",
    "envs.batch": "EnvBatch",
    "envs.spaces": "ActionLayout ObservationLayout Spaces",
    "learning.agent": "Agent",
    "learning.credit": "assign_credit",
    "learning.layers": "linear tanh",
    "learning.optimizer": "MakeOptimizer Optimizer",
    "learning.rollout": "Rollout Transitions discounted_sum",
    "learning.targets": "TargetSync",
    "memory": "require_memory",
    "parts": "Advantage Baseline Distribution Explorer Feed Network Policy Runner Updater",
    "processes": "Channel WorkerPool",
    "runs.collector": "Collector",
    "runs.evaluation": "Evaluation",
    "runs.events": "Compiling Event Finished Metrics Notice Progress Result Started StopTraining",
    "runs.job": "Job",
    "runs.trainer": "Report Trainer",
}

__all__ = [
    "ActionLayout", "Advantage", "Agent", "Baseline", "Channel", "Collector", "Compiling", "Distribution",
    "EnvBatch", "Evaluation", "Event", "Explorer", "Feed", "Finished", "Job", "MakeOptimizer",
    "Metrics", "Network", "Notice", "ObservationLayout", "Optimizer", "Option", "PartSpec",
    "PgzooError", "Policy", "Progress", "Recipe", "Refused", "Report", "Result", "Rollout",
    "RunFailed", "Runner", "Spaces", "Started", "StopTraining", "TargetSync", "Trainer",
    "Transitions", "Updater", "WorkerPool", "assign_credit", "discounted_sum", "evaluate",
    "hookimpl", "linear", "load", "require_memory", "resume", "tags", "tanh", "train",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _LAZY.items():
            if name in names.split():
                globals()[name] = getattr(importlib.import_module(f"pgzoo.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'pgzoo' has no attribute '{name}'")
