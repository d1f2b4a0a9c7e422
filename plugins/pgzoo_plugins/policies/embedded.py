import torch
from torch import Tensor, nn

from pgzoo import ActionLayout, Network, ObservationLayout, Policy
from pgzoo_plugins.networks.mlp import MLP
from pgzoo_plugins.policies.deterministic import Point


class Encoder(nn.Module):
    """z_s = f(s) / mean |f(s)|, and z_sa = g(z_s, a)."""

    def __init__(self, network: Network, inputs: int, action_size: int, size: int) -> None:
        super().__init__()
        self.inputs = inputs  # any features after these are for critics alone
        self.state = network(size)
        self.pair = MLP([size + action_size, size, size, size], "elu", gain=1)

    def forward(self, observation: Tensor) -> Tensor:
        raw: Tensor = self.state(observation[..., : self.inputs])
        return raw / raw.abs().mean(-1, keepdim=True).clamp(min=1e-8)

    def of_pair(self, state: Tensor, action: Tensor) -> Tensor:
        return self.pair.forward(torch.cat((state, action), -1))


class EmbeddedPolicy(Policy):
    """μ(s) = tanh(h(s, z_s)). Its encoder is a frozen copy of one that the updater trains."""

    def __init__(
        self,
        network: Network,
        observations: ObservationLayout,
        actions: ActionLayout,
        sale_size: int,
    ) -> None:
        super().__init__()
        self.size = sale_size
        self.encoder = Encoder(network, observations.size, actions.size, sale_size)
        self.encoder.requires_grad_(False).eval()
        self.body = network(actions.size, sale_size, gain=0.01)

    def forward(self, observation: Tensor) -> Tensor:
        return self.unsquashed(observation, self.encoder.forward(observation)).tanh()

    def unsquashed(self, observation: Tensor, state: Tensor) -> Tensor:
        output: Tensor = self.body(torch.cat((observation[..., : self.encoder.inputs], state), -1))
        return output

    def distribution(self, output: Tensor) -> Point:
        return Point(output)
