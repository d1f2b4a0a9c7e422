import torch
from torch import Tensor

from pgzoo import Critics, Estimates, Network


class QuantileCritics(Critics):
    """Each critic gives the return's quantiles at τ_k = (k − ½) / K.

    A target is all the critics' quantiles, less the highest, which offsets the bias of maximising.
    With u = target − quantile, each pair costs |τ_k − [u < 0]| · huber(u) / κ.
    """

    levels: Tensor

    def __init__(
        self, network: Network, size: int, count: int, quantiles: int, truncate: float, kappa: float
    ) -> None:
        super().__init__(network, size, count, quantiles)
        self.kept, self.kappa = 1 - truncate, kappa
        levels = (torch.arange(quantiles)[:, None] + 0.5) / quantiles
        self.register_buffer("levels", levels, persistent=False)

    def worth(self, estimates: Estimates) -> Tensor:
        return torch.cat(estimates).mean(0)

    def future(self, estimates: Estimates) -> Tensor:
        atoms = torch.cat(estimates)
        return atoms.sort(0).values[: max(1, round(self.kept * len(atoms)))]

    def loss(self, estimate: Tensor, target: Tensor) -> Tensor:
        estimate = estimate.contiguous()
        with torch.no_grad():  # pairs are many, and their slopes are plain
            gap = target[:, None] - estimate
            share = (gap / self.kappa).clamp(-1, 1)
            slope = torch.where(gap < 0, 1 - self.levels, self.levels) * share
            losses = (slope * (gap - 0.5 * self.kappa * share)).mean(0)
        return (losses + slope.mean(0) * (estimate.detach() - estimate)).mean(0)


def quantile(
    network: Network,
    action_size: int,
    count: int,
    *,
    quantiles: int,
    quantile_drop: float,
    small_error: float,
) -> Critics:
    return QuantileCritics(network, action_size, count, quantiles, quantile_drop, small_error)
