"""Exports an agent as a file that runs without pgzoo: raw observations in, actions out."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from pgzoo.envs.spaces import Array, Leaf
from pgzoo.errors import RunFailed, blame
from pgzoo.extras import require_extra
from pgzoo.learning.agent import Agent
from pgzoo.storage.files import replacing

FORMATS = ("onnx", "pt2")
TOLERANCE = 1e-5
_TRIAL_BATCHES = (1, 7, 256)

Exported = Callable[[list[Array]], Array]


@dataclass(frozen=True)
class Export:
    path: Path
    format: str
    inputs: dict[str, str]
    """Each input's name, with its dtype and shape."""
    output: str
    max_error: float
    """The largest difference from the live agent, as a share of a large action's size."""


class _Standalone(nn.Module):
    """Takes one batched tensor for each array of the observation."""

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent

    def forward(self, *arrays: Tensor) -> Tensor:
        by_column = sorted(
            zip(_leaves(self.agent), arrays, strict=True), key=lambda p: p[0].columns.start
        )
        pieces = [array.reshape(-1, leaf.size).float() for leaf, array in by_column]
        row = torch.cat(pieces, -1)
        return self.agent.forward(row, row[:, 0])[2]


def export_agent(agent: Agent, file_format: str, path: Path) -> Export:
    """The file appears only once it has been run, and has matched the live agent."""
    if file_format == "onnx":
        require_extra("onnx", "ONNX export", "onnx", "onnxscript", "onnxruntime")
    leaves, generator = _leaves(agent), np.random.default_rng(0)
    names = [_input_name(leaf) for leaf in leaves]
    if len(set(names)) < len(names):
        names = [f"{name}_{index}" for index, name in enumerate(names)]
    trials = [[_trial(agent, leaf, size, generator) for leaf in leaves] for size in _TRIAL_BATCHES]
    with blame(RunFailed, "Could not export the policy"), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(
            _Standalone(agent).eval().requires_grad_(False),
            tuple(map(torch.from_numpy, trials[1])),
            dynamic_shapes=(tuple({0: torch.export.Dim("batch")} for _ in leaves),),
        )
        content, run = _as_onnx(program, names) if file_format == "onnx" else _as_pt2(program)
        error = max(_error(agent, run(arrays), arrays) for arrays in trials)
    if not error <= TOLERANCE:
        raise RunFailed(
            f"The exported actions differ from the policy's by {error:.2g}. Nothing was written."
        )
    with replacing(path) as file:
        file.write(content)
    inputs = {name: _signature(leaf.space) for name, leaf in zip(names, leaves, strict=True)}
    return Export(path, file_format, inputs, _signature(agent.spaces.actions.space), error)


def _as_pt2(program: Any) -> tuple[bytes, Exported]:
    buffer = io.BytesIO()
    torch.export.save(program, buffer)
    module = torch.export.load(io.BytesIO(buffer.getvalue())).module()
    return buffer.getvalue(), lambda arrays: module(*map(torch.from_numpy, arrays)).numpy()


def _as_onnx(program: Any, names: list[str]) -> tuple[bytes, Exported]:
    import onnxruntime

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision it lacks
    converted = torch.onnx.export(
        program, input_names=names, output_names=["action"], verbose=False
    )
    assert converted is not None
    content: bytes = converted.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return content, lambda arrays: session.run(None, dict(zip(names, arrays, strict=True)))[0]


def _leaves(agent: Agent) -> list[Leaf]:
    return sorted(agent.spaces.observations.leaves, key=lambda leaf: leaf.position)


def _input_name(leaf: Leaf) -> str:
    return ".".join(map(str, leaf.path)) or "observation"


def _signature(space: Any) -> str:
    return f"{space.dtype}[{', '.join(['batch', *map(str, space.shape)])}]"


def _trial(agent: Agent, leaf: Leaf, size: int, generator: np.random.Generator) -> Array:
    """Observations like those of training: far from them, the scaling would clip all alike."""
    space = leaf.space
    if isinstance(space, Box):
        encoder = agent.encoder
        mean, variance = encoder.mean[leaf.columns].numpy(), encoder.variance[leaf.columns].numpy()
        drawn = generator.normal(
            mean, np.sqrt(variance) if encoder.standardise else 1, (size, leaf.size)
        )
        values = drawn.clip(space.low.ravel(), space.high.ravel())
    else:
        assert leaf.limits is not None
        values = generator.integers(*leaf.limits, (size, leaf.size), endpoint=True)
    return values.astype(space.dtype).reshape(size, *space.shape or ())


def _error(agent: Agent, actions: Array, arrays: Sequence[Array]) -> float:
    layout = agent.spaces.actions
    live = np.stack(
        [agent.act(_nest(agent, [array[i] for array in arrays])) for i in range(len(actions))]
    )
    if (actions.shape, actions.dtype) != (live.shape, live.dtype):
        return np.inf
    ours, theirs = (each.astype(float).reshape(len(live), -1) for each in (actions, live))
    if layout.discrete:
        return float(np.abs(ours - theirs).max())
    # float32 resolves only so much of a wide range, or of a large value.
    size = np.maximum(np.where(layout.bounded, (layout.high - layout.low) / 2, 0), np.abs(theirs))
    return float((np.abs(ours - theirs) / np.maximum(1, size)).max())


def _nest(agent: Agent, values: Sequence[Any]) -> Any:
    """An observation from its arrays. Dicts with integer keys stand in for tuples."""
    root: dict[Any, Any] = {}
    for leaf, value in zip(_leaves(agent), values, strict=True):
        *parents, last = ("root", *leaf.path)
        node = root
        for key in parents:
            node = node.setdefault(key, {})
        node[last] = value
    return root["root"]
