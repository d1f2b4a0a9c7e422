"""Phasic policy gradient: PPO, and now and then a step that teaches the policy's layers values."""

from pgzoo import Option, PartSpec, Recipe, hookimpl, shared_options, tags

PAPER = "Cobbe et al. (2021), Phasic Policy Gradient"
SHARED_LAYERS = "layers that the policy can share with a head"  # a tag of this plugin's own


@hookimpl
def pgzoo_networks() -> list[PartSpec]:
    width = Option("width", int, 64, "Width of each hidden layer.", at_least=1, at_most=4096)
    summary, factory = "Two layers whose features can be read", f"{__name__}.network:build"
    return [PartSpec("ppg-mlp", summary, factory, options=[width], provides=[SHARED_LAYERS])]


@hookimpl
def pgzoo_updaters() -> list[PartSpec]:
    options = [
        shared_options.BATCH_SIZE,
        shared_options.EPOCHS,
        Option("clip", float, 0.2, "PPO's clip.", above=0, schedulable=True),
        Option("aux_every", int, 4, "Updates for each auxiliary one.", at_least=2, at_most=16),
        Option("clone_weight", float, 1.0, "β: holds the policy still meanwhile.", at_least=0),
    ]
    on_policy = [tags.STOCHASTIC_POLICY, tags.SAMPLED_ACTIONS, tags.FRESH_ROLLOUTS]
    return [
        PartSpec(
            "phasic",
            "PPO with an auxiliary phase that distils the value into the policy's layers",
            f"{__name__}.updater:Phasic",
            options=options,
            requires=[*on_policy, tags.VALUE_FUNCTION, SHARED_LAYERS],
            uses=["advantage", "baseline"],
            reference=PAPER,
        )
    ]


@hookimpl
def pgzoo_recipes() -> list[Recipe]:
    parts = {"feed": "segments", "updater": "phasic", "network": "ppg-mlp"}
    parts |= {"advantage": "gae", "baseline": "value"}
    options = {"envs": 8, "rollout_steps": 128, "epochs": 6}
    return [Recipe("ppg", "Phasic policy gradient", parts, options=options, reference=PAPER)]
