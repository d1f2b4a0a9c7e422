from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo.shared_options import N_STEP
from pgzoo_plugins import references


@hookimpl
def pgzoo_advantages() -> list[PartSpec]:
    return [
        PartSpec(
            "episode-return",
            "Every step gets its whole episode's return",
            f"{__name__}.episode_return:episode_return",
            requires=[tags.WHOLE_EPISODES],
            reference=references.REINFORCE,
        ),
        PartSpec(
            "reward-to-go",
            "Every step gets the return from that step on",
            f"{__name__}.reward_to_go:reward_to_go",
            provides=[tags.BOOTSTRAP],
            requires=[tags.FULL_RETURNS],
            reference=references.TEXTBOOK,
        ),
        PartSpec(
            "td",
            "The one-step temporal-difference error",
            f"{__name__}.td:td",
            provides=[tags.BOOTSTRAP],
            requires=[tags.VALUE_FUNCTION],
            reference=references.TEXTBOOK,
        ),
        PartSpec(
            "n-step",
            "Up to n rewards, then the critic's value",
            f"{__name__}.n_step:n_step_return",
            options=[N_STEP],
            provides=[tags.BOOTSTRAP],
            requires=[tags.VALUE_FUNCTION],
            reference=references.A3C,
        ),
        PartSpec(
            "gae",
            "An exponentially weighted sum of temporal-difference errors",
            f"{__name__}.gae:gae",
            options=[
                Option(
                    "gae_lambda",
                    float,
                    0.95,
                    "Trace decay: 0 is td, and 1 is reward-to-go.",
                    at_least=0,
                    at_most=1,
                    search=(0.7, 1),
                )
            ],
            provides=[tags.BOOTSTRAP],
            requires=[tags.VALUE_FUNCTION],
            reference=references.GAE,
        ),
        PartSpec(
            "vtrace",
            "The n-step return, corrected for a policy that has moved on since it acted",
            f"{__name__}.vtrace:vtrace",
            options=[
                Option("rho_clip", float, 1.0, "Largest ratio that weighs a TD error.", above=0),
                Option("trace_clip", float, 1.0, "Largest ratio that weighs the trace.", above=0),
            ],
            provides=[tags.BOOTSTRAP, tags.LAG_CORRECTION],
            requires=[tags.VALUE_FUNCTION, tags.STOCHASTIC_POLICY],
            reference=references.IMPALA,
        ),
    ]
