from torch import Tensor
from torch.nn.functional import huber_loss

from pgzoo import Critics, Network


class HuberCritics(Critics):
    def __init__(self, network: Network, action_size: int, count: int, small_error: float) -> None:
        super().__init__(network, action_size, count)
        self.small_error = small_error

    def loss(self, estimate: Tensor, target: Tensor) -> Tensor:
        return huber_loss(estimate, target, "none", self.small_error) / self.small_error


def scalar(network: Network, action_size: int, count: int) -> Critics:
    return Critics(network, action_size, count)


def huber(network: Network, action_size: int, count: int, *, small_error: float) -> Critics:
    return HuberCritics(network, action_size, count, small_error)
