"""The optimizer service: updaters state a loss, and this takes the step.

All weights of an optimizer lie in one flat tensor, so that a step costs a few tensor calls
however many layers there are, and so that worker processes can share it.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from pgzoo.base import torch_private
from pgzoo.base.tensors import lay_flat
from pgzoo.parallel.pooling import pooled
from pgzoo.parts.kinds import UpdateRule, WeightLayout


class Optimizer(nn.Module):
    own: Tensor
    rates: Tensor
    count: Tensor

    def __init__(
        self,
        rates: Mapping[nn.Module, float],
        *,
        make_rule: Callable[[WeightLayout], UpdateRule],
        max_grad_norm: float,
        schedule: Tensor,
        weight_decay: float = 0.0,
        pools: bool = False,
        batch_weight: Tensor | None = None,
        earlier: Sequence[Optimizer] = (),
    ) -> None:
        """A weight that an `earlier` optimizer trains stays in that one's tensor."""
        super().__init__()
        rate_of = {
            parameter: rate
            for module, rate in rates.items()
            for parameter in module.parameters()
            if parameter.requires_grad
        }
        self.trained = tuple(rate_of)
        homes = {each: home for other in earlier for each, home in other._homes.items()}
        new = [parameter for parameter in self.trained if parameter not in homes]
        # The modules compute with `_local`. It is `own` itself, until a worker process points its
        # buffers at shared memory; from then on it is that worker's copy.
        self._local = lay_flat(new) if new else torch.zeros(0)
        self.register_buffer("own", self._local.detach(), persistent=False)
        self._homes: dict[Tensor, tuple[Optimizer, int]] = {
            p: (self, int(p.storage_offset())) for p in new
        }
        self._stretches = _stretches([(*(homes | self._homes)[p], p.numel()) for p in self.trained])
        each_rate = [torch.full([parameter.numel()], rate) for parameter, rate in rate_of.items()]
        self.register_buffer("rates", torch.cat(each_rate), persistent=False)
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.rule = make_rule(WeightLayout(parameter.shape for parameter in self.trained))
        self.schedule = schedule
        """Multiplies every rate. It falls from 1 to 0 unless `--lr-schedule` is constant."""
        self._max_grad_norm, self._batch_weight = max_grad_norm, batch_weight
        self._weight_decay, self._pools = weight_decay, pools
        self.shared = False
        self._held: Tensor | None = None
        self.grad_norm = torch.zeros(())
        """Of the latest gradient, before clipping."""

    @property
    def weights(self) -> Tensor:
        """All that it trains, flat. Writing to this changes the modules."""
        if len(self._stretches) > 1:
            raise TypeError("these weights lie in several optimizers, so they have no one view")
        ((owner, place),) = self._stretches
        return owner.own[place]

    def slow_down(self, schedule: Tensor, but: Container[Tensor]) -> None:
        """Give the weights another `schedule`, but for these."""
        held = [torch.full([each.numel()], each not in but) for each in self.trained]
        self._held, self._others_schedule, self.schedule = torch.cat(held), self.schedule, schedule

    def minimize(self, loss: Tensor) -> None:
        """Take one step down the loss's gradient."""
        gradient = pooled(self.gradient(loss)) if self._pools else self.gradient(loss)
        if self._batch_weight is not None:
            gradient.mul_(self._batch_weight)
        pieces = [owner._local[place] for owner, place in self._stretches]
        weights = torch.cat(pieces) if len(pieces) > 1 else pieces[0]
        if self._weight_decay:
            gradient.add_(weights, alpha=self._weight_decay)
        norm = self.grad_norm.copy_(torch.linalg.vector_norm(gradient))
        if self._max_grad_norm:
            gradient.div_((norm / self._max_grad_norm).clamp_(min=1))
        schedule = self.schedule
        if self._held is not None:
            schedule = torch.where(self._held, schedule, self._others_schedule)
        direction, rates = self.rule(gradient, weights), self.rates * schedule
        self.count.add_(1)
        start = 0
        for owner, place in self._stretches:
            at = slice(start, start := start + place.stop - place.start)
            owner.own[place].addcmul_(direction[at], rates[at], value=-1)
        for owner in dict.fromkeys(owner for owner, _ in self._stretches):
            owner.pull()

    def gradient(self, loss: Tensor, keep_graph: bool = False, twice: bool = False) -> Tensor:
        """The loss's gradient, flat like `weights`. With `twice`, it can be differentiated."""
        gradients = torch.autograd.grad(
            loss, self.trained, None, keep_graph or twice, twice, materialize_grads=True
        )
        return torch_private.flatten(gradients)

    def pull(self) -> None:
        """In a worker, fetch what all workers have learned so far."""
        if self.shared:
            self._local.copy_(self.own)


def _stretches(weights: list[tuple[Optimizer, int, int]]) -> list[tuple[Optimizer, slice]]:
    """From each weight's owner, start and size: the same, with neighbours joined."""
    joined: list[tuple[Optimizer, slice]] = []
    for owner, start, size in weights:
        follows = joined and joined[-1][0] is owner and joined[-1][1].stop == start
        joined.append((owner, slice(joined.pop()[1].start if follows else start, start + size)))
    return joined


class MakeOptimizer(Protocol):
    def __call__(self, rates: Mapping[nn.Module, float], weight_decay: float = 0.0) -> Optimizer:
        """One optimizer over these modules, each with its learning rate. Several may share one.

        It follows the run's `--optimizer`, `--max-grad-norm` and `--lr-schedule`.
        """
