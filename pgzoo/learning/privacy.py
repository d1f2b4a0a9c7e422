"""Keeps the keys of `--hide-from-policy` from the policy and from the layers that it shares."""

from typing import Any

import torch
from torch import Tensor, nn

from pgzoo.parts.kinds import Policy
from pgzoo.parts.leaves import Leaf
from pgzoo.parts.spaces import Spaces


class Privacy(nn.Module):
    """A batch's features end with the private ones, which the policy drops. Acting has none."""

    visible: Tensor
    private: Tensor

    def __init__(self, spaces: Spaces) -> None:
        super().__init__()
        layout = spaces.observations
        hidden = {each for leaf in spaces.private_leaves for each in _features(spaces, leaf)}
        shown = [each for each in range(layout.size) if each not in hidden]
        self.size = len(hidden)
        self.register_buffer("visible", torch.tensor(shown), persistent=False)
        self.register_buffer("private", torch.tensor(sorted(hidden)), persistent=False)

    def blind(self, policy: Policy) -> None:
        """By its class, so that a copy of the policy is blind too."""
        kind, size = type(policy), self.size

        def forward(self: Any, observation: Tensor) -> Tensor:
            return kind.forward(self, observation[..., :-size])

        members = {"forward": forward, "__module__": kind.__module__}
        policy.__class__ = type(kind.__name__, (kind,), members)


def _features(spaces: Spaces, leaf: Leaf) -> range:
    place = spaces.observations.features(*leaf.path)
    return range(place.start, place.stop)
