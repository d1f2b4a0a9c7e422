"""A nest of dicts, lists, numbers and arrays as one `.npz` file, with no pickle in it.

`tree.json` holds the nest, with a reference in place of each array. The zip's comment, which is
the file's last 64 bytes, is the SHA-256 of all that comes before it.
"""

import hashlib
import json
import os
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import torch

_DIGEST_BYTES = 64


class Damaged(Exception):
    pass


def write(file: BinaryIO, state: Mapping[str, Any]) -> None:
    with zipfile.ZipFile(file, "w") as archive:

        def store(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if isinstance(value, torch.Tensor):
                kind, array = "$tensor", value.detach().cpu().numpy()
            elif isinstance(value, np.ndarray):
                kind, array = "$array", value
            else:
                raise TypeError(f"a checkpoint cannot hold a {type(value).__name__}")
            name = f"{len(archive.filelist)}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
            return {kind: name}

        archive.writestr("tree.json", json.dumps(state, default=store))
        archive.comment = bytes(_DIGEST_BYTES)
    file.write(_digest(file))


def read(path: Path, keys: Collection[str] | None = None) -> dict[str, Any]:
    """The saved state, or only these top-level keys of it."""
    with path.open("rb") as file:
        if path.stat().st_size < _DIGEST_BYTES or _digest(file) != file.read():
            raise Damaged
        with zipfile.ZipFile(file) as archive:

            def fetch(node: dict[str, Any]) -> object:
                name = node.get("$tensor") or node.get("$array")
                if name is None:
                    return node
                with archive.open(name) as member:
                    array = np.lib.format.read_array(member, allow_pickle=False)
                return torch.from_numpy(array) if "$tensor" in node else array

            tree = json.loads(archive.read("tree.json"))
            wanted = {key: value for key, value in tree.items() if keys is None or key in keys}
            state: dict[str, Any] = json.loads(json.dumps(wanted), object_hook=fetch)
            return state


def _digest(file: BinaryIO) -> bytes:
    """Of all but the last bytes, at which it leaves the file's position."""
    left = file.seek(-_DIGEST_BYTES, os.SEEK_END)
    file.seek(0)
    digest = hashlib.sha256()
    while left and (chunk := file.read(min(left, 1 << 20))):
        digest.update(chunk)
        left -= len(chunk)
    return digest.hexdigest().encode()
