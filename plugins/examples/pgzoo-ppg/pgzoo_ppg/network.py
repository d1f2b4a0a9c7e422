from torch import Tensor, nn

from pgzoo import ObservationLayout


class Readable(nn.Module):
    def __init__(self, inputs: int, width: int, outputs: int, gain: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(inputs, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh()
        )
        self.last = nn.Linear(width, outputs)
        nn.init.orthogonal_(self.last.weight, gain)
        nn.init.zeros_(self.last.bias)

    def forward(self, features: Tensor) -> Tensor:
        output: Tensor = self.last(self.layers(features))
        return output


def build(
    outputs: int,
    extra_inputs: int = 0,
    gain: float = 1.0,
    *,
    observations: ObservationLayout,
    width: int,
) -> Readable:
    return Readable(observations.size + extra_inputs, width, outputs, gain)
