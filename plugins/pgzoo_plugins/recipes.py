"""The algorithms. Their options are defaults for environments that nobody has tuned for."""

from pgzoo import Recipe, hookimpl
from pgzoo_plugins import references

_MONTE_CARLO = {"feed": "episodes", "advantage": "reward-to-go", "updater": "pg"}
_MONTE_CARLO_OPTIONS = {"steps": 500_000, "envs": 8, "lr": 2e-3, "critic_lr": 1e-2}
_SEGMENTS = {"feed": "segments", "advantage": "n-step", "baseline": "value", "updater": "pg"}
_SEGMENT_OPTIONS = {"steps": 300_000, "envs": 8, "rollout_steps": 8, "entropy": 1e-3}


@hookimpl
def pgzoo_recipes() -> list[Recipe]:
    return [
        Recipe(
            "reinforce",
            "Monte Carlo policy gradient",
            {**_MONTE_CARLO, "baseline": "none"},
            options=_MONTE_CARLO_OPTIONS,
            reference=references.REINFORCE,
        ),
        Recipe(
            "reinforce-baseline",
            "REINFORCE, less a learned value",
            {**_MONTE_CARLO, "baseline": "value"},
            options=_MONTE_CARLO_OPTIONS,
            reference=references.TEXTBOOK,
        ),
        Recipe(
            "actor-critic",
            "An update after every step, from the TD error",
            {**_SEGMENTS, "advantage": "td"},
            options={"steps": 300_000, "envs": 32, "rollout_steps": 1, "lr": 5e-4, "gamma": 0.98},
            reference=references.TEXTBOOK,
        ),
        Recipe(
            "a2c",
            "Advantage actor-critic on short segments",
            _SEGMENTS,
            options=_SEGMENT_OPTIONS,
            reference=references.A3C,
        ),
        Recipe(
            "a3c",
            "A2C in worker processes that share weights without locks",
            {**_SEGMENTS, "runner": "async"},
            options=_SEGMENT_OPTIONS,
            reference=references.A3C,
        ),
        Recipe(
            "spg",
            "Stochastic policy gradient for continuous actions, with no critic",
            {**_MONTE_CARLO, "policy": "gaussian", "baseline": "mean"},
            options={**_MONTE_CARLO_OPTIONS, "min_scale": 0.2},
            reference=references.REINFORCE,
        ),
        Recipe(
            "ddpg",
            "Deep deterministic policy gradient, from replay",
            {
                "policy": "deterministic",
                "explorer": "ou-noise",
                "feed": "replay",
                "updater": "dpg",
                "target-sync": "soft",
            },
            options={"steps": 30_000},
            reference=references.DDPG,
        ),
    ]
