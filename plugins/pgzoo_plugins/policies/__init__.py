from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references

SCALE_OPTIONS = [
    Option("min_scale", float, 0.1, "Least deviation, in half-ranges.", above=0),
    Option("max_scale", float, 0.8, "Greatest deviation, in half-ranges.", above=0),
    Option("scale_by_state", bool, True, "Let the deviation depend on the state."),
]


@hookimpl
def pgzoo_policies() -> list[PartSpec]:
    return [
        PartSpec(
            "categorical",
            "A softmax over the choices of each action element",
            f"{__name__}.categorical:CategoricalPolicy",
            provides=[tags.STOCHASTIC_POLICY],
            requires=[tags.DISCRETE_ACTIONS],
            default=True,
        ),
        PartSpec(
            "gaussian",
            "A normal distribution whose mean and scale depend on the state",
            f"{__name__}.gaussian:GaussianPolicy",
            options=SCALE_OPTIONS,
            provides=[tags.STOCHASTIC_POLICY],
            requires=[tags.CONTINUOUS_ACTIONS],
            reference=references.REINFORCE,
            default=True,
        ),
        PartSpec(
            "deterministic",
            "One action for each state, squashed into the bounds",
            f"{__name__}.deterministic:DeterministicPolicy",
            provides=[tags.DETERMINISTIC_POLICY],
            requires=[tags.CONTINUOUS_ACTIONS, tags.BOUNDED_ACTIONS],
            reference=references.DDPG,
        ),
        PartSpec(
            "squashed-gaussian",
            "A normal sample, squashed into the bounds by tanh",
            f"{__name__}.squashed_gaussian:SquashedGaussianPolicy",
            provides=[tags.STOCHASTIC_POLICY, tags.REPARAMETERISED],
            requires=[tags.CONTINUOUS_ACTIONS, tags.BOUNDED_ACTIONS],
            reference=references.SAC,
        ),
        PartSpec(
            "q",
            "A value for each action, of which the best is taken",
            f"{__name__}.q:QPolicy",
            provides=[tags.ACTION_VALUES],
            requires=[tags.DISCRETE_ACTIONS],
            reference=references.DQN,
        ),
        PartSpec(
            "mixed",
            "Categorical for an action's discrete elements, and Gaussian for the rest",
            f"{__name__}.mixed:MixedPolicy",
            options=SCALE_OPTIONS,
            provides=[tags.STOCHASTIC_POLICY],
            requires=[tags.MIXED_ACTIONS],
            default=True,
        ),
    ]
