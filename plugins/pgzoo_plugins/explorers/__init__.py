from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references

NOISE = Option(
    "noise",
    float,
    0.2,
    "Deviation of each noise draw, in half-ranges.",
    at_least=0,
    search=(0.05, 0.5),
    schedulable=True,
)
COLOUR = Option(
    "noise_colour",
    float,
    1.0,
    "β: 0 is nearly white, 1 is pink, and 2 is red.",
    at_least=0,
    at_most=2,
    search=(0, 1.5),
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
        PartSpec(
            "coloured-noise",
            "Adds noise that drifts on every time scale to the policy's action",
            f"{__name__}.coloured:AddedColouredNoise",
            options=[NOISE, COLOUR],
            requires=[tags.DETERMINISTIC_POLICY],
            reference=references.PINK_NOISE,
        ),
        PartSpec(
            "coloured-sample",
            "Samples a Gaussian policy with noise that drifts on every time scale",
            f"{__name__}.coloured:ColouredSample",
            options=[COLOUR],
            provides=[tags.SAMPLED_ACTIONS],
            requires=[tags.NORMAL_DRAWS],
            reference=references.COLOURED_PPO,
        ),
        PartSpec(
            "epsilon-greedy",
            "The best action, or now and then any legal one",
            f"{__name__}.epsilon_greedy:EpsilonGreedy",
            options=[
                Option(
                    "epsilon", float, 0.05, "Final share of random actions.", at_least=0, at_most=1
                ),
                Option(
                    "epsilon_steps",
                    int,
                    10_000,
                    "Steps of each worker over which that share falls from 1.",
                    at_least=1,
                ),
            ],
            requires=[tags.ACTION_VALUES],
            reference=references.DQN,
        ),
    ]
