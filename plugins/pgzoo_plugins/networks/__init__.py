from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references

# fmt: off
LAYERS = [
    Option("hidden", tuple, (64, 64), "Layer widths.", at_least=1, at_most=16_384),
    Option("activation", str, "relu", "Nonlinearity.", choices=("relu", "tanh", "elu")),
]
EMBEDDING = Option("embedding", int, 128, "Features that the convolutions make of an image.",
                   at_least=1, at_most=16_384)
POLICY_HIDDEN = Option("policy_hidden", tuple, None,
                       "Widths of plain layers for the policy; by default, it is normalised too.",
                       at_least=1, at_most=16_384)
MEMORY = [
    Option("lstm_size", int, 64, "Units of memory.", at_least=1, at_most=4096),
    Option("lstm_horizon", int, 16, "Most steps that a gradient flows back through the memory.",
           at_least=1, at_most=10_000),
]
# fmt: on


@hookimpl
def pgzoo_networks() -> list[PartSpec]:
    return [
        PartSpec(
            "mlp", "Fully connected layers", f"{__name__}.mlp:mlp", options=LAYERS, default=True
        ),
        PartSpec(
            "cnn",
            "Convolutions over each image, then fully connected layers",
            f"{__name__}.cnn:Convolutional",
            options=[*LAYERS, EMBEDDING],
            requires=[tags.IMAGES],
            reference=references.DQN,
            default=True,
        ),
        PartSpec(
            "layer-norm",
            "Layers that normalise each sample, after convolutions if there are images",
            f"{__name__}.normalised:LayerNormalised",
            options=[*LAYERS, EMBEDDING, POLICY_HIDDEN],
            reference=references.PQN,
        ),
        PartSpec(
            "batch-norm",
            "Layers that normalise over the batch, after convolutions if there are images",
            f"{__name__}.normalised:BatchNormalised",
            options=[*LAYERS, EMBEDDING, POLICY_HIDDEN],
            reference=references.CROSSQ,
        ),
        PartSpec(
            "lstm",
            "A memory of the episode so far, after convolutions if there are images",
            f"{__name__}.lstm:Recurrent",
            options=[*LAYERS, EMBEDDING, *MEMORY],
            requires=[tags.FRESH_ROLLOUTS],
            reference=references.LSTM,
        ),
    ]
