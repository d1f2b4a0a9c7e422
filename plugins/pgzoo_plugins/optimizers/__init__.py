from dataclasses import replace

from pgzoo import Option, PartSpec, hookimpl
from pgzoo_plugins import references

# fmt: off
BETAS = [
    Option("adam_beta1", float, 0.9, "Decay of the gradient's mean.", at_least=0, below=1),
    Option("adam_beta2", float, 0.999, "Decay of its mean square.", at_least=0, below=1),
]
L2 = Option("weight_decay", float, 0.0, "Share of each weight that is added to its gradient.",
            at_least=0)
DECOUPLED = replace(L2, help="Share of each weight that is added to its step.")
MOMENTUM = Option("muon_momentum", float, 0.95, "Decay of the momentum.", at_least=0, below=1)
# fmt: on


@hookimpl
def pgzoo_optimizers() -> list[PartSpec]:
    return [
        PartSpec(
            "adam",
            "The gradient's running mean over its running root mean square",
            f"{__name__}.adam:Adam",
            options=[*BETAS, L2],
            reference=references.ADAM,
            default=True,
        ),
        PartSpec(
            "adamw",
            "Adam, with weight decay outside its moments",
            f"{__name__}.adamw:AdamW",
            options=[*BETAS, replace(DECOUPLED, default=0.01)],
            reference=references.ADAMW,
        ),
        PartSpec(
            "rmsprop",
            "The gradient over its running root mean square",
            f"{__name__}.rmsprop:RMSprop",
            reference=references.A3C,
        ),
        PartSpec("sgd", "The gradient itself", f"{__name__}.sgd:sgd"),
        PartSpec(
            "muon",
            "Orthogonalised momentum for hidden matrices, and AdamW for the rest",
            f"{__name__}.muon:Muon",
            options=[MOMENTUM, *BETAS, DECOUPLED],
            reference=references.MUON,
        ),
    ]
