"""The optimizer service: updaters state a loss, and this takes the step.

All weights of an optimizer lie in one flat tensor, so that a step costs a few tensor calls
however many layers there are, and so that worker processes can share it.
"""

from collections.abc import Mapping
from typing import Protocol

import torch
from torch import Tensor, nn

from pgzoo.base import torch_private
from pgzoo.base.tensors import lay_flat
from pgzoo.parallel.pooling import pooled

# Neither Adam nor RMSprop can exceed this by its own arithmetic. With shared moments they can: a
# worker may divide another's gradient by a second moment that does not hold it yet.
_LARGEST_STEP = 10.0


def _average_square(average: Tensor, gradient: Tensor, decay: float) -> Tensor:
    # `lerp_` subtracts, and so can go below 0 if another worker writes between its two reads.
    return average.mul_(decay).addcmul_(gradient, gradient, value=1 - decay)


class Adam(nn.Module):
    """Kingma and Ba (2015), with torch's default constants."""

    mean: Tensor
    square: Tensor
    betas: Tensor
    powers: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("square", torch.zeros(size))
        self.register_buffer("betas", torch.tensor([0.9, 0.999]), persistent=False)
        # β^t, kept as a product: compiled code would work `pow` out again for every weight.
        self.register_buffer("powers", torch.ones(2))

    def forward(self, gradient: Tensor) -> Tensor:
        mean = self.mean.lerp_(gradient, 1 - 0.9)
        square = _average_square(self.square, gradient, 0.999)
        unbias_mean, unbias_square = (1 - self.powers.mul_(self.betas)).reciprocal_().unbind()
        direction = (mean * unbias_mean).div_((square * unbias_square).sqrt_().add_(1e-8))
        return direction.clamp_(-_LARGEST_STEP, _LARGEST_STEP)


class RMSprop(nn.Module):
    """With decay 0.99, as A3C uses it."""

    square: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("square", torch.zeros(size))

    def forward(self, gradient: Tensor) -> Tensor:
        direction = gradient / _average_square(self.square, gradient, 0.99).sqrt().add_(1e-5)
        return direction.clamp_(-_LARGEST_STEP, _LARGEST_STEP)


class SGD(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()

    def forward(self, gradient: Tensor) -> Tensor:
        return gradient


RULES = {"adam": Adam, "rmsprop": RMSprop, "sgd": SGD}


class Optimizer(nn.Module):
    weights: Tensor
    rates: Tensor
    count: Tensor

    def __init__(
        self,
        rates: Mapping[nn.Module, float],
        *,
        rule: str,
        max_grad_norm: float,
        schedule: Tensor,
        weight_decay: float = 0.0,
        pools: bool = False,
    ) -> None:
        super().__init__()
        rate_of = {
            parameter: rate
            for module, rate in rates.items()
            for parameter in module.parameters()
            if parameter.requires_grad
        }
        self.trained = tuple(rate_of)
        # The modules compute with `_local`. It is `weights` itself, until a worker process points
        # its buffers at shared memory; from then on it is that worker's copy.
        self._local = lay_flat(self.trained)
        self.register_buffer("weights", self._local.detach(), persistent=False)
        each_rate = [torch.full([parameter.numel()], rate) for parameter, rate in rate_of.items()]
        self.register_buffer("rates", torch.cat(each_rate), persistent=False)
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.rule = RULES[rule](len(self._local))
        self.schedule = schedule
        """Multiplies every rate. It falls from 1 to 0 under a linear `--lr-schedule`."""
        self._max_grad_norm = max_grad_norm
        self._weight_decay, self._pools = weight_decay, pools
        self.shared = False
        self.grad_norm = torch.zeros(())
        """Of the latest gradient, before clipping."""

    def minimize(self, loss: Tensor) -> None:
        """Take one step down the loss's gradient."""
        gradient = pooled(self.gradient(loss)) if self._pools else self.gradient(loss)
        if self._weight_decay:
            gradient.add_(self._local, alpha=self._weight_decay)
        norm = self.grad_norm.copy_(torch.linalg.vector_norm(gradient))
        if self._max_grad_norm:
            gradient.div_((norm / self._max_grad_norm).clamp_(min=1))
        direction = self.rule.forward(gradient)
        self.count.add_(1)
        self.weights.addcmul_(direction, self.rates * self.schedule, value=-1)
        self.pull()

    def gradient(self, loss: Tensor, keep_graph: bool = False, twice: bool = False) -> Tensor:
        """The loss's gradient, flat like `weights`. With `twice`, it can be differentiated."""
        gradients = torch.autograd.grad(
            loss, self.trained, None, keep_graph or twice, twice, materialize_grads=True
        )
        return torch_private.flatten(gradients)

    def pull(self) -> None:
        """In a worker, fetch what all workers have learned so far."""
        if self.shared:
            self._local.copy_(self.weights)


class MakeOptimizer(Protocol):
    def __call__(self, rates: Mapping[nn.Module, float], weight_decay: float = 0.0) -> Optimizer:
        """One optimizer over these modules, each with its learning rate.

        It follows the run's `--optimizer`, `--max-grad-norm` and `--lr-schedule`.
        """
