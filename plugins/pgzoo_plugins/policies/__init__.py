from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references

SCALE_OPTIONS = [
    Option("min_scale", float, 0.1, "Least deviation, in half-ranges.", above=0),
    Option("max_scale", float, 0.8, "Greatest deviation, in half-ranges.", above=0),
    Option("scale_by_state", bool, True, "Let the deviation depend on the state."),
]
SALE_SIZE = Option("sale_size", int, 32, "Features of each embedding.", at_least=1, at_most=4096)
HOLDS_AN_ENCODER = "a policy with an encoder of states and actions"
TRAINS_AN_ENCODER = "an updater that trains its encoder"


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
            provides=[tags.STOCHASTIC_POLICY, tags.NORMAL_DRAWS],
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
            "embedded",
            "A deterministic policy that also sees a learned embedding of the state",
            f"{__name__}.embedded:EmbeddedPolicy",
            options=[SALE_SIZE],
            provides=[tags.DETERMINISTIC_POLICY, HOLDS_AN_ENCODER],
            requires=[tags.CONTINUOUS_ACTIONS, tags.BOUNDED_ACTIONS, TRAINS_AN_ENCODER],
            reference=references.TD7,
        ),
        PartSpec(
            "squashed-gaussian",
            "A normal sample, squashed into the bounds by tanh",
            f"{__name__}.squashed_gaussian:SquashedGaussianPolicy",
            provides=[tags.STOCHASTIC_POLICY, tags.REPARAMETERISED, tags.NORMAL_DRAWS],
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
