from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references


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
            options=[
                Option("min_scale", float, 0.1, "Least deviation, in half-ranges.", above=0),
                Option("max_scale", float, 0.8, "Greatest deviation, in half-ranges.", above=0),
            ],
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
    ]
