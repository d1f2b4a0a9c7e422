from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references

NOISE = Option(
    "noise",
    float,
    0.2,
    "Deviation of each noise draw, in half-ranges.",
    at_least=0,
    search=(0.05, 0.5),
)


@hookimpl
def pgzoo_explorers() -> list[PartSpec]:
    return [
        PartSpec(
            "sample",
            "Samples the policy's own distribution",
            f"{__name__}.sample:sample",
            provides=[tags.SAMPLED_ACTIONS],
            requires=[tags.STOCHASTIC_POLICY],
            default=True,
        ),
        PartSpec(
            "gaussian-noise",
            "Adds independent normal noise to the policy's action",
            f"{__name__}.gaussian_noise:gaussian_noise",
            options=[NOISE],
            requires=[tags.DETERMINISTIC_POLICY],
        ),
        PartSpec(
            "ou-noise",
            "Adds noise that drifts through an episode (Ornstein-Uhlenbeck)",
            f"{__name__}.ou_noise:OrnsteinUhlenbeck",
            options=[
                NOISE,
                Option("ou_theta", float, 0.15, "Pull of the noise to 0.", at_least=0, at_most=1),
            ],
            requires=[tags.DETERMINISTIC_POLICY],
            reference=references.DDPG,
        ),
    ]
