"""Gymnasium spaces as JSON data, so that a saved agent can act without its environment."""

from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple

from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces


def describe_spaces(spaces: Spaces) -> dict[str, Any]:
    return {
        "observation": _describe(spaces.observation_space),
        "action": _describe(spaces.action_space),
        "mask": spaces.masks.source if spaces.masks else "",
        "wide": spaces.observations.wide,
        "private": spaces.private,
    }


def restore_spaces(data: dict[str, Any]) -> Spaces:
    return Spaces(
        _restore(data["observation"]),
        _restore(data["action"]),
        data["mask"],
        data["wide"],
        data.get("private", ()),
    )


def without_bounds(described: Any) -> Any:
    if isinstance(described, dict):
        return {k: without_bounds(v) for k, v in described.items() if k not in ("low", "high")}
    return [*map(without_bounds, described)] if isinstance(described, list) else described


def _describe(space: Space[Any]) -> dict[str, Any]:
    if isinstance(space, Dict):
        return {"type": "Dict", "spaces": [[key, _describe(s)] for key, s in space.spaces.items()]}
    if isinstance(space, Tuple):
        return {"type": "Tuple", "spaces": [_describe(child) for child in space.spaces]}
    data: dict[str, Any] = {"shape": list(space.shape or ()), "dtype": str(space.dtype)}
    if isinstance(space, Box):
        return {"type": "Box", **data, "low": _bound(space.low), "high": _bound(space.high)}
    if isinstance(space, Discrete):
        return {"type": "Discrete", **data, "n": int(space.n), "start": int(space.start)}
    if isinstance(space, MultiDiscrete):
        return {
            "type": "MultiDiscrete",
            **data,
            "n": space.nvec.tolist(),
            "start": space.start.tolist(),
        }
    assert isinstance(space, MultiBinary)
    return {"type": "MultiBinary", "n": np.array(space.n).tolist()}


def _restore(data: dict[str, Any]) -> Space[Any]:
    match data["type"]:
        case "Dict":
            return Dict([(key, _restore(child)) for key, child in data["spaces"]])
        case "Tuple":
            return Tuple([_restore(child) for child in data["spaces"]])
        case "Box":
            low, high = (
                np.resize(np.array(data[end], data["dtype"]), data["shape"])
                for end in ("low", "high")
            )
            return Box(low, high, tuple(data["shape"]), data["dtype"])
        case "Discrete":
            return Discrete(data["n"], start=data["start"], dtype=data["dtype"])
        case "MultiDiscrete":
            return MultiDiscrete(data["n"], data["dtype"], start=data["start"])
    return MultiBinary(data["n"])


def _bound(values: Array) -> list[Any]:
    """Flat, or one value if all are equal. JSON has no infinity, so that is written as text."""
    flat = np.unique(values) if len(np.unique(values)) == 1 else values.ravel()
    return [value if np.isfinite(value) else str(value) for value in flat.tolist()]
