"""How the recipes' defaults follow a task's spaces, its time limit and its budget."""

from typing import Any

from pgzoo import TaskFacts, tags

Options = dict[str, Any]

_MANY_STEPS, _SHORT, _LONG = 100, 200, 1000  # time limits
_TIME_TO_ROAM = 8000  # steps of a run


def _is_long(task: TaskFacts) -> bool:
    return (task.time_limit or 0) >= _LONG


def _entropy_floor(task: TaskFacts) -> Options:
    """One noisy step on each batch commits a policy too early, unless it is held back."""
    if task.most_entropy and not (tags.IMAGES in task.tags or task.is_warm):
        return {"min_entropy": f"{task.most_entropy / 2:.2f}:0"}
    return {}


def for_actor_critic(task: TaskFacts) -> Options:
    if tags.DISCRETE_ACTIONS in task.tags:
        return _entropy_floor(task) | {"activation": "tanh"}
    return {"gamma": 0.98, "scale_by_state": False, "min_scale": 0.2}


def for_a2c(task: TaskFacts) -> Options:
    is_discrete = tags.DISCRETE_ACTIONS in task.tags
    if options := _entropy_floor(task):
        options["lr"] = 3e-3
    if not is_discrete:
        options |= {"scale_by_state": False, "min_scale": 0.02, "max_scale": 1.2}
        options |= {"standardize": True, "entropy": 0}
    if _is_long(task):
        options["rollout_steps"] = 32
    if _is_long(task) and is_discrete and tags.IMAGES not in task.tags:
        # With long segments, more environments would leave it too few updates.
        options |= {"envs": 2, "gamma": 0.995, "activation": "relu", "lr": 1e-3, "critic_lr": 2e-3}
    return options


def for_ppo(task: TaskFacts) -> Options:
    """Standardising would make a rollout with no reward count as much as one that found it."""
    options: Options = {"gamma": 0.995} if _is_long(task) else {}
    if tags.DISCRETE_ACTIONS not in task.tags:
        return options | {"max_scale": 1.5}
    options |= {"standardize": False, "entropy": "0.005:0" if _is_long(task) else "0.01:0"}
    if tags.IMAGES not in task.tags:
        options |= {"activation": "relu", "lr": 1.5e-3}
    return options | ({"gae_lambda": 0.9} if (task.time_limit or _LONG) <= _SHORT else {})


def for_replay(task: TaskFacts) -> Options:
    """Three rewards at a time carry news back faster. In a short task they mostly add noise."""
    return in_three_steps(task) if (task.time_limit or 0) >= _MANY_STEPS else {}


def for_tqc(task: TaskFacts) -> Options:
    """A cold policy stays wide for its first thousand steps or so, in which its noise roams."""
    gamma = min(max(1 - 5 / (task.time_limit or _LONG), 0.95), 0.99)
    can_roam = task.steps >= _TIME_TO_ROAM and not task.is_warm
    return for_replay(task) | {"gamma": round(gamma, 3)} | ({"alpha": 1} if can_roam else {})


def in_three_steps(task: TaskFacts) -> Options:
    """A reward part needs single steps, and another updater may."""
    return {} if {"reward", "updater"} & {*task.chosen} else {"n_step": 3}


def for_pqn(task: TaskFacts) -> Options:
    return {"epsilon_steps": max(1, task.steps // 5)}
