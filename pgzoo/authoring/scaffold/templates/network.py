from torch import nn

import pgzoo


def build(
    outputs: int,
    extra_inputs: int = 0,
    gain: float = 1.0,
    *,
    observations: pgzoo.ObservationLayout,
    width: int,
) -> nn.Module:
    """Two hidden layers with layer normalisation. It is called for the policy and each critic."""
    last = nn.Linear(width, outputs)
    nn.init.orthogonal_(last.weight, gain)
    nn.init.zeros_(last.bias)
    return nn.Sequential(
        *(nn.Linear(observations.size + extra_inputs, width), nn.LayerNorm(width), nn.ReLU()),
        *(nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU()),
        last,
    )
