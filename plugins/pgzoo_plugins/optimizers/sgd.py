from torch import Tensor


def sgd(gradient: Tensor, weights: Tensor) -> Tensor:
    return gradient
