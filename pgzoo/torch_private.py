"""Every private torch API that pgzoo uses. Check this file against each new torch release."""

from collections.abc import Sequence

import torch
from torch import Tensor


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """One new flat tensor, in a single call where `cat` needs one more for each tensor."""
    flat: Tensor = torch._C._nn.flatten_dense_tensors(tensors)  # type: ignore[attr-defined]
    return flat.clone() if len(tensors) == 1 else flat
