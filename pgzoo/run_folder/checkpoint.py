"""A nest of dicts, lists, numbers and arrays as one `.npz` file, with no pickle in it.

`tree.json` holds the nest, with a reference in place of each array. The zip's comment, which is
the file's last 64 bytes, is the SHA-256 of all that comes before it.
"""

import hashlib
import json
import os
import struct
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import IO, Any, BinaryIO

import numpy as np

_DIGEST_BYTES = 64
_LARGEST_READ = 2**26  # bytes
_ZIP_HEADER = struct.Struct("<26x2H")  # it ends with the lengths of the two fields after it


class Damaged(Exception):
    pass


def write(file: BinaryIO, state: Mapping[str, Any]) -> None:
    import torch  # listing and showing runs should not wait for it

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
    import torch

    with path.open("rb") as file:
        if path.stat().st_size < _DIGEST_BYTES or _digest(file) != file.read():
            raise Damaged
        with zipfile.ZipFile(file) as archive:

            def fetch(node: dict[str, Any]) -> object:
                name = node.get("$tensor") or node.get("$array")
                if name is None:
                    return node
                with archive.open(name) as member:
                    if "$array" in node and archive.getinfo(name).file_size > _LARGEST_READ:
                        return _mapped(file, member, archive.getinfo(name))
                    array = np.lib.format.read_array(member, allow_pickle=False)
                return torch.from_numpy(array) if "$tensor" in node else array

            tree = json.loads(archive.read("tree.json"))
            wanted = {key: value for key, value in tree.items() if keys is None or key in keys}
            state: dict[str, Any] = json.loads(json.dumps(wanted), object_hook=fetch)
            return state


def _mapped(file: BinaryIO, member: IO[bytes], entry: zipfile.ZipInfo) -> np.memmap[Any, Any]:
    """An array that stays in the file, so that a replay buffer is not in memory twice."""
    np.lib.format.read_magic(member)
    shape, fortran, dtype = np.lib.format.read_array_header_1_0(member)
    if dtype.hasobject or entry.compress_type != zipfile.ZIP_STORED:
        raise Damaged
    file.seek(entry.header_offset)
    start = sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))) + file.tell() + member.tell()
    return np.memmap(file, dtype, "c", start, shape, "F" if fortran else "C")


def _digest(file: BinaryIO) -> bytes:
    """Of all but the last bytes, at which it leaves the file's position."""
    left = file.seek(-_DIGEST_BYTES, os.SEEK_END)
    file.seek(0)
    digest = hashlib.sha256()
    while left and (chunk := file.read(min(left, 1 << 20))):
        digest.update(chunk)
        left -= len(chunk)
    return digest.hexdigest().encode()
