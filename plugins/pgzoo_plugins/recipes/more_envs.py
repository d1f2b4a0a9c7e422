"""How the recipes' defaults follow a run that has `times` their usual number of environments."""

from collections.abc import Mapping
from typing import Any

Options = Mapping[str, Any]

_SHORTEST_ROLLOUT, _FEWEST_ROLLOUTS, _MOST_MINIBATCHES = 32, 128, 64
_MOST_UPDATES_PER_ROW, _FEWEST_ROWS = 64, 1000


def with_one_update_each(options: Options, times: float) -> Options:
    """Batches grow, so the run does too, once it would be left with a quarter of its updates."""
    return {"steps": round(options["steps"] * max(1, times / 4))}


def in_epochs(options: Options, times: float) -> Options:
    """Rollouts get shorter, and what they still grow by is spent on a wider trust region."""
    if (usual := options.get("rollout_steps")) is None:
        return {}
    length = max(min(usual, _SHORTEST_ROLLOUT), round(usual / times))
    size, growth = length * options["envs"], min(3, max(1, times * length / usual))
    changes = {"rollout_steps": length, "steps": max(options["steps"], _FEWEST_ROLLOUTS * size)}
    if growth > 1.1 and "batch_size" in options:
        changes["batch_size"] = max(options["batch_size"], size // _MOST_MINIBATCHES)
    for name, power in (("clip", 0.5), ("max_kl", 1)):
        if isinstance(options.get(name), float) and growth > 1.1:
            changes[name] = round(options[name] * growth**power, 3)
    return changes


def from_replay(options: Options, times: float) -> Options:
    """Each environment must have time for its episodes, at no more updates than that needs."""
    envs, rate = options["envs"], options.get("updates_per_step", 1)
    steps = max(options["steps"], _FEWEST_ROWS * envs)
    return {"steps": steps, "updates_per_step": min(rate, _MOST_UPDATES_PER_ROW / envs)}
