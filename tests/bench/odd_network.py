"""A network that the compiler was not written for: layer norm, GELU and odd widths."""

from torch import nn

import pgzoo


@pgzoo.register("network", "odd")
def odd(outputs, extra_inputs=0, gain=1.0, *, observations):
    layers = []
    for before, after in ((observations.size + extra_inputs, 53), (53, 37)):
        layers += [nn.Linear(before, after), nn.LayerNorm(after), nn.GELU()]
    return nn.Sequential(*layers, nn.Linear(37, outputs))
