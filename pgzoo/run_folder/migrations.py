"""Brings what format 1 stored into today's form. Each step leaves today's form as it is."""

from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from pgzoo.planning.config import Settings
from pgzoo.planning.plan import Plan

FORMER_DEFAULTS = {"robust_scaling": False, "episode_cap": 10_000}
# Settings that format 1 may lack, with the values that its runs had.
_IMPLIED = {"robust_scaling": False, "schedule": "linear", "target_kl": "none", "critic": "scalar"}
_IMPLIED |= {"adam_beta1": 0.9, "adam_beta2": 0.999, "weight_decay": 0.0}
_IMPLIED |= dict.fromkeys(("max_time", "score", "demo_steps", "hold_policy"), "none")
_IMPLIED |= {"interim_episodes": "none", "min_entropy": "none"}
_IMPLIED_BY_UPDATER = {"sac": {"policy_delay": 1}}
_SOMETIMES_STORED = {"action_masks": True, "clip_rewards": False}


def migrate_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    return {"loaded": [], **manifest, "spaces": {"wide": False, **manifest.get("spaces", {})}}


def migrate_config(settings: Settings, stored_format: int) -> Settings:
    return {"robust_scaling": False, **settings} if stored_format == 1 else settings


def as_format_1(settings: Settings) -> Settings:
    plain = _without(settings, _IMPLIED_BY_UPDATER.get(settings.get("updater", ""), {}))
    return {name: value for name, value in plain.items() if name not in _IMPLIED}


def with_implied(settings: Settings) -> Settings:
    return _implied_for(settings) | settings


def without_implied(settings: Settings) -> Settings:
    """So that the settings of both formats compare."""
    return _without(settings, _implied_for(settings))


def _implied_for(settings: Settings) -> Settings:
    return _IMPLIED | _SOMETIMES_STORED | _IMPLIED_BY_UPDATER.get(settings.get("updater", ""), {})


def _without(settings: Settings, usual: Settings) -> Settings:
    return {name: value for name, value in settings.items() if usual.get(name, ...) != value}


def with_former_scoring(plan: Plan) -> Plan:
    """So that a run of format 1 gets the score that it stored.

    Native code would round otherwise, and CartPole's batch drew all its starts from one generator.
    """
    plan = plan.with_options(compile="off")
    if not (plan.native_env and plan.native_env.plugin == "builtin"):
        return plan
    unseeded: list[gym.Env[Any, Any]] = []

    class SharesGenerator(gym.Wrapper[Any, Any, Any, Any]):
        def __init__(self, env: gym.Env[Any, Any]) -> None:
            super().__init__(env)
            unseeded.append(env.unwrapped)

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            generator = np.random.default_rng(seed)
            while unseeded:
                generator.random(4)
                unseeded.pop().np_random = generator
            return self.env.reset()

    return replace(plan, env=replace(plan.env, wrappers=(SharesGenerator,)))


def migrate_trainers(state: Any) -> None:
    """In place, wherever a runner has put a trainer's state."""
    if isinstance(state, dict) and {"collector", "generators"} <= state.keys():
        collector = state["collector"]
        added = {
            name: np.zeros_like(collector["discounted"])
            for name in ("squares", "largest", "second")
        }
        if collector["envs"].keys() == {"state", "steps", "generator"}:  # NumPy's CartPole
            carts = np.array(collector["envs"]["state"].T, np.float32)
            steps = np.array(collector["envs"]["steps"])
            collector["envs"] = {"state": {"": carts}, "elapsed": steps, "observation": carts}
        state["collector"] = added | {"merged_at": collector["steps"], "is_due": False} | collector
        state.update({"usual_size": 0.0, "sizes": {}} | state)
    elif isinstance(state, dict | list):
        for item in state.values() if isinstance(state, dict) else state:
            migrate_trainers(item)
