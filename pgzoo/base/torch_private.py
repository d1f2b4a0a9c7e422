"""Every private torch API that pgzoo uses. Check this file against each new torch release."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

__all__ = ["inference_mode", "tree_leaves"]

# `torch.inference_mode` without its Python wrapper, which costs as much as three small kernels.
inference_mode = torch._C._InferenceMode


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """One new flat tensor, in a single call where `cat` needs one more for each tensor."""
    flat = torch._C._nn.flatten_dense_tensors(list(tensors))
    return flat.clone() if len(tensors) == 1 else flat


def onednn_linear(features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`features @ weight.T + bias` by oneDNN, with no gradient."""
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(
        features, weight, bias, "none", [], ""
    )
    return product


class OperatorHook(TorchDispatchMode):
    """While entered, hands every low-level operator call to `handle`, backward passes included."""

    def __init__(self, handle: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._handle = handle

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or torch would take a second to import dynamo, only to switch it off

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return self._handle(func, args, kwargs or {})
