"""Advantage-weighted regression. Its other parts are pgzoo's own, so any estimator works in it."""

from pathlib import Path

from pgzoo import Option, PartSpec, Recipe, hookimpl, tags

PAPER = "Peng et al. (2019), Advantage-Weighted Regression"
STORED_ROLLOUTS = "stored rollouts"  # a tag of this plugin's own


@hookimpl
def pgzoo_feeds() -> list[PartSpec]:
    options = [
        Option("rollout_steps", int, 16, "Steps of each environment in a segment.", at_least=1),
        Option("kept_segments", int, 32, "Recent segments that are kept.", at_least=1),
        Option("reuse", int, 4, "Updates for each new segment.", at_least=1),
    ]
    summary, factory = "Draws from the latest segments", f"{__name__}.feed:RecentSegments"
    return [
        PartSpec("recent-segments", summary, factory, options=options, provides=[STORED_ROLLOUTS])
    ]


@hookimpl
def pgzoo_updaters() -> list[PartSpec]:
    return [
        PartSpec(
            "weighted-regression",
            "Imitates past actions, weighted by their exponentiated advantage",
            f"{__name__}.updater:WeightedRegression",
            options=[
                Option("temperature", float, 1.0, "β: lower favours the best actions.", above=0),
                Option("max_weight", float, 20.0, "Largest weight of one sample.", above=0),
            ],
            requires=[tags.STOCHASTIC_POLICY, tags.VALUE_FUNCTION, STORED_ROLLOUTS],
            uses=["advantage", "baseline"],
            reference=PAPER,
        )
    ]


@hookimpl
def pgzoo_recipes() -> list[Recipe]:
    parts = {"feed": "recent-segments", "updater": "weighted-regression"}
    parts |= {"advantage": "gae", "baseline": "value"}
    return [
        Recipe("awr", "Advantage-weighted regression", parts, options={"envs": 8}, reference=PAPER)
    ]


@hookimpl
def pgzoo_presets() -> list[Path]:
    return [Path(__file__).with_name("presets.toml")]
