from pgzoo import Option, PartSpec, hookimpl


@hookimpl
def pgzoo_networks() -> list[PartSpec]:
    return [
        PartSpec(
            "mlp",
            "Fully connected layers",
            f"{__name__}.mlp:mlp",
            options=[
                Option("hidden", tuple, (64, 64), "Layer widths.", at_least=1, at_most=16_384),
                Option("activation", str, "relu", "Nonlinearity.", choices=("relu", "tanh", "elu")),
            ],
            default=True,
        )
    ]
