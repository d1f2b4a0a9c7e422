from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references
from pgzoo_plugins.shared_options import CRITIC_LR


@hookimpl
def pgzoo_updaters() -> list[PartSpec]:
    return [
        PartSpec(
            "pg",
            "The stochastic policy gradient: one step on each fresh batch",
            f"{__name__}.pg:PolicyGradient",
            options=[
                Option(
                    "entropy",
                    float,
                    0.0,
                    "Weight of the entropy bonus.",
                    at_least=0,
                    search=(1e-5, 0.1),
                ),
                Option(
                    "standardize", bool, False, "Give each batch's weights mean 0, deviation 1."
                ),
                Option(
                    "surrogate",
                    str,
                    "log-prob",
                    "Ascend weight · log π, or weight · π / π_behaviour.",
                    choices=("log-prob", "prob"),
                ),
            ],
            requires=[tags.STOCHASTIC_POLICY, tags.SAMPLED_ACTIONS, tags.FRESH_ROLLOUTS],
            uses=["advantage", "baseline"],
            reference=references.TEXTBOOK,
        ),
        PartSpec(
            "dpg",
            "The deterministic policy gradient, through a learned Q",
            f"{__name__}.dpg:DeterministicPolicyGradient",
            options=[
                CRITIC_LR,
                Option("critic_decay", float, 0.0, "L2 weight decay of the critic.", at_least=0),
            ],
            provides=[tags.BOOTSTRAP],
            requires=[tags.DETERMINISTIC_POLICY, tags.REPLAY],
            uses=["target-sync"],
            reference=references.DDPG,
        ),
    ]
