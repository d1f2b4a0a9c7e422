from pgzoo import Option, PartSpec, hookimpl
from pgzoo_plugins import references

# fmt: off
RND_OPTIONS = [
    Option("rnd_weight", float, 1.0, "Size of a usual return from the bonus, in scaled rewards.",
           at_least=0, search=(0.1, 10), schedulable=True),
    Option("rnd_lr", float, 1e-3, "Learning rate of the predictor.", above=0),
]
# fmt: on


@hookimpl
def pgzoo_rewards() -> list[PartSpec]:
    return [
        PartSpec(
            "rnd",
            "A bonus for observations at which a fixed random network is still hard to imitate",
            f"{__name__}.rnd:RandomNetworkDistillation",
            options=RND_OPTIONS,
            reference=references.RND,
        )
    ]
