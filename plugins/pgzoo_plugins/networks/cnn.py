import math

import torch
from torch import Tensor, nn

from pgzoo import ObservationLayout, Plan, Trunk, image_axes, require_memory, tags
from pgzoo_plugins.networks.mlp import MLP

# Channels, kernel, stride and padding of each layer. The large stack is that of Mnih et al. (2015).
_LARGE = ((32, 8, 4, 0), (64, 4, 2, 0), (64, 3, 1, 0))
_SMALL = ((16, 3, 2, 1), (32, 3, 2, 1))
_SMALLEST_FOR_LARGE = 36


class Tower(nn.Module):
    """One image's pixels `[N, pixels]` → `[N, embedding]`."""

    def __init__(self, shape: tuple[int, ...], axes: tuple[int, int], embedding: int) -> None:
        super().__init__()
        self.shape, self.axes = shape, (axes[0] + 1, axes[1] + 1)
        self.sides = sides = [shape[axis] for axis in axes]
        self.channels = channels = math.prod(shape) // math.prod(sides)
        self.layers = nn.ModuleList()
        for width, kernel, stride, pad in _LARGE if min(sides) >= _SMALLEST_FOR_LARGE else _SMALL:
            layer = nn.Conv2d(channels, width, kernel, stride, pad)
            nn.init.orthogonal_(layer.weight, 2**0.5)
            self.layers.append(layer)
            channels, sides = width, [(side + 2 * pad - kernel) // stride + 1 for side in sides]
        inputs = channels * math.prod(sides)
        require_memory(32 * inputs * embedding, "The network", "--embedding")
        self.dense = MLP([inputs, embedding], "relu", 2**0.5)

    def forward(self, pixels: Tensor) -> Tensor:
        image = pixels.reshape(-1, *self.shape).movedim(self.axes, (-2, -1))
        maps = image.reshape(-1, self.channels, *self.sides)
        maps = maps.contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            maps = layer(maps).relu_()
        return self.dense.forward(maps.permute(0, 2, 3, 1).flatten(1)).relu()


class Torso(Trunk):
    """An embedding of each image, followed by the features that are not pixels."""

    def __init__(self, observations: ObservationLayout, embedding: int) -> None:
        super().__init__()
        images = observations.images
        self.columns, self.pixels = [leaf.columns for leaf in images], observations.pixels
        self.towers = nn.ModuleList(
            Tower(leaf.shape, axes, embedding)
            for leaf in images
            if (axes := image_axes(leaf.space))
        )
        self.size = embedding * len(images) + observations.size - observations.pixels

    def forward(self, features: Tensor) -> Tensor:
        if not self.pixels:
            return features
        rows = features.flatten(0, -2)
        pieces = [tower(rows[:, at]) for tower, at in zip(self.towers, self.columns, strict=True)]
        return torch.cat((*pieces, rows[:, self.pixels :]), -1).view(*features.shape[:-1], -1)


class Convolutional:
    """On-policy, the actor and the critic share their convolutions.

    Under replay each has its own, so that a target network covers them too.
    """

    def __init__(
        self,
        plan: Plan,
        observations: ObservationLayout,
        hidden: tuple[int, ...],
        activation: str,
        embedding: int,
    ) -> None:
        self.observations, self.embedding = observations, embedding
        self.hidden, self.activation = hidden, activation
        shared = observations.pixels and not plan.provides(tags.REPLAY)
        self.trunk = Torso(observations, embedding) if shared else None

    def __call__(
        self, outputs: int, extra_inputs: int = 0, gain: float = 1.0, role: str = "critic"
    ) -> nn.Module:
        torso = self.trunk or Torso(self.observations, self.embedding)
        head = self.head(torso.size + extra_inputs, outputs, gain, role)
        return head if self.trunk or not torso.pixels else nn.Sequential(torso, head)

    def head(self, inputs: int, outputs: int, gain: float, role: str) -> nn.Module:
        return MLP([inputs, *self.hidden, outputs], self.activation, gain)
