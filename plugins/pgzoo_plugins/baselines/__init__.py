from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo.shared_options import CRITIC_LR
from pgzoo_plugins import references


@hookimpl
def pgzoo_baselines() -> list[PartSpec]:
    return [
        PartSpec("none", "Subtracts nothing", f"{__name__}.none:NoBaseline", default=True),
        PartSpec(
            "mean",
            "The mean return that earlier episodes had from the same step on",
            f"{__name__}.mean:MeanBaseline",
            options=[
                Option(
                    "baseline_decay",
                    float,
                    0.7,
                    "Weight that earlier batches keep at each update.",
                    at_least=0,
                    at_most=1,
                )
            ],
            reference=references.REINFORCE,
        ),
        PartSpec(
            "value",
            "A learned state value, V(s)",
            f"{__name__}.value:ValueBaseline",
            options=[CRITIC_LR],
            provides=[tags.VALUE_FUNCTION, tags.FULL_RETURNS],
            uses=["target-sync"],
            reference=references.TEXTBOOK,
        ),
        PartSpec(
            "group",
            "The mean return of other episodes that had the same start",
            f"{__name__}.group:GroupBaseline",
            options=[
                Option(
                    "group_size", int, 4, "Episodes that share a start.", at_least=2, at_most=256
                )
            ],
            provides=[tags.SHARED_STARTS],
            requires=[tags.WHOLE_EPISODES],
            uses=["advantage"],
            reference=references.GROUP,
        ),
    ]
