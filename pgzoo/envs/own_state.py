"""The state of an environment and its wrappers, beyond what playing an episode again restores.

A layer with `state_dict` and `load_state_dict` is saved. Of any other, only a checksum of each
attribute is kept, which shows whether a resumed environment is the same.
"""

import io
import pickle
import zlib
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from pgzoo.envs.wrappers import Env, layers_of

# A reset leaves nothing of earlier episodes in these.
_FORGETFUL = tuple(f"gymnasium.envs.{name}" for name in ("classic_control", "toy_text", "mujoco"))
_FORGETFUL += ("gymnasium.wrappers.common", "pgzoo.envs.", "pgzoo.inference.")
_NOT_STATE = ("env", "spec", "metadata", "_np_random_seed", "_cached_spec", "_saved_kwargs")


def saves_itself(layer: Env) -> bool:
    return hasattr(layer, "state_dict") and hasattr(layer, "load_state_dict")


def save_layers(env: Env) -> list[dict[str, Any]]:
    return [_save(layer) for layer in layers_of(env)]


def load_layers(env: Env, saved: list[dict[str, Any]]) -> list[str]:
    """Returns the reasons to doubt that it is as it was."""
    doubts = []
    for layer, state in zip(layers_of(env), saved, strict=False):
        if "elapsed" in state:
            vars(layer)["_elapsed_steps"] = state["elapsed"]
        if "state" in state and saves_itself(layer):
            layer.load_state_dict(_restored(state["state"]))
        now = _checksums(layer) if "checksums" in state else {}
        for name, checksum in state.get("checksums", {}).items():
            if checksum is None or now.get(name) != checksum:
                how = "cannot be compared with what it was" if checksum is None else "has changed"
                doubts.append(
                    f"the environment's {type(layer).__name__}.{name} {how}, so it may carry "
                    "something between episodes. A state_dict and a load_state_dict would save it"
                )
    return doubts


def _save(layer: Env) -> dict[str, Any]:
    if isinstance(layer, gym.wrappers.TimeLimit):
        return {"elapsed": vars(layer)["_elapsed_steps"]}
    if saves_itself(layer):
        try:
            return {"state": _plain(layer.state_dict())}  # type: ignore[attr-defined]
        except _NotPlain:
            return {"checksums": {"state_dict(), which is not all numbers, text and arrays,": None}}
    return {} if type(layer).__module__.startswith(_FORGETFUL) else {"checksums": _checksums(layer)}


def _checksums(layer: Env) -> dict[str, int | None]:
    return {
        name: _checksum(value)
        for name, value in vars(layer).items()
        if name not in _NOT_STATE and not (callable(value) or isinstance(value, gym.Space))
    }


def _checksum(value: object) -> int | None:
    sums: list[int] = []
    pickler = pickle.Pickler(
        file := io.BytesIO(), 5, buffer_callback=lambda b: sums.append(zlib.crc32(b.raw()))
    )
    pickler.fast = True  # or the bytes would depend on which equal objects are one
    try:
        pickler.dump(value)
    except Exception:
        return None
    return zlib.crc32(f"{sums}".encode(), zlib.crc32(file.getvalue()))


class _NotPlain(Exception):
    pass


def _plain(value: Any) -> Any:
    """In a form that a checkpoint gives back unchanged."""
    if isinstance(value, Mapping):
        return {"dict": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": [_plain(item) for item in value]}
    if isinstance(value, bytes):
        return {"bytes": np.frombuffer(value, np.uint8)}
    if isinstance(value, np.generic | np.ndarray) and not value.dtype.hasobject:
        return {"scalar": np.asarray(value)} if isinstance(value, np.generic) else value
    if value is None or isinstance(value, int | float | str) or type(value).__name__ == "Tensor":
        return value
    raise _NotPlain


def _restored(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind in ("bytes", "scalar"):
        return content.tobytes() if kind == "bytes" else content[()]
    if kind == "dict":
        return {_restored(key): _restored(item) for key, item in content}
    return (list if kind == "list" else tuple)(map(_restored, content))
