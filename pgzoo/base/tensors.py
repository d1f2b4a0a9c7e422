"""Where tensors live, and quick ways to reach them."""

import mmap
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pgzoo.base.torch_private import tree_leaves

_BLOCK = 2**24  # bytes


def quick_view(tensor: Tensor) -> Any:
    """The tensor as a NumPy array where it can be one, which is quicker with a few numbers."""
    return tensor.numpy() if tensor.is_cpu else tensor


def one_number(tensor: Tensor) -> Any:
    """The quickest thing through which to read and write a scalar tensor, as `[()]`."""
    return tensor.numpy().data if tensor.is_cpu else tensor


def take_rows(pairs: Sequence[tuple[Any, Any]], picks: NDArray[Any]) -> None:
    """`place[...] = source[picks]`, for each pair of `quick_view`s."""
    for source, place in pairs:
        place[...] = source[picks]


def default_device(device: str) -> AbstractContextManager[object]:
    """Tensors are made on the device unless told otherwise, so parts need never name one."""
    return nullcontext() if device == "cpu" else torch.device(device)


def place(owners: Iterable[object], device: str) -> None:
    """Move the tensors in these objects' attributes, but for those that they list in `on_cpu`.

    Unlike `Module.to`, this keeps views of one storage together, as optimizers' weights are.
    """
    if device == "cpu":
        return
    holders = [h for o in owners for h in (o.modules() if isinstance(o, nn.Module) else [o])]
    staying = {id(getattr(h, name)) for h in holders for name in getattr(h, "on_cpu", ())}
    leaves = tree_leaves([getattr(holder, "__dict__", {}) for holder in holders])
    found = {id(t): t for t in leaves if isinstance(t, Tensor) and id(t) not in staying}
    moved: dict[tuple[int, torch.dtype], Tensor] = {}
    for tensor, old in [(tensor, tensor.detach()) for tensor in found.values() if tensor.is_cpu]:
        key = old.untyped_storage().data_ptr(), old.dtype
        if key not in moved:
            moved[key] = whole(old).to(device)
        tensor.data = moved[key].as_strided(old.shape, old.stride(), old.storage_offset())


def whole(tensor: Tensor) -> Tensor:
    """All of the storage that the tensor is a view of, flat."""
    length = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.detach().as_strided([length], [1], 0)


def lay_flat(parameters: Iterable[Tensor]) -> Tensor:
    """Move tensors into one flat tensor, of which each becomes a view."""
    parameters = list(parameters)
    flat = torch.cat([parameter.detach().flatten() for parameter in parameters])
    pieces = flat.split_with_sizes([parameter.numel() for parameter in parameters])
    for parameter, piece in zip(parameters, pieces, strict=True):
        parameter.data = piece.view_as(parameter)
    return flat


def copy_stored(target: Tensor, stored: NDArray[Any]) -> None:
    """Into the first rows. A checkpoint's large arrays map its file, and are freed on the way."""
    rows = max(1, _BLOCK * len(stored) // max(1, stored.nbytes))
    for start in range(0, len(stored), rows):
        block = torch.from_numpy(stored[start : start + rows].copy())
        target[start : start + len(block)] = block
        if isinstance(stored.base, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            stored.base.madvise(mmap.MADV_DONTNEED)
