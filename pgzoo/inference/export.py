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

from pgzoo.base.errors import RunFailed, blame
from pgzoo.base.extras import require_extra
from pgzoo.inference.export_check import largest_error, trial_inputs
from pgzoo.learning.agent import Agent, greedy
from pgzoo.parts.leaves import Array
from pgzoo.run_folder.files import replacing

FORMATS = ("onnx", "pt2")
TOLERANCE = 1e-5
_TRIAL_BATCHES = (1, 7, 256)

Exported = Callable[[list[Array]], Sequence[Array]]


@dataclass(frozen=True)
class Export:
    path: Path
    format: str
    inputs: dict[str, str]
    """Each input's name, with its dtype and shape."""
    outputs: dict[str, str]
    max_error: float
    """The largest difference from the live agent, as a share of a large action's size."""


class _Standalone(nn.Module):
    """Takes and gives one batched tensor for each array of a space, and then any memory."""

    def __init__(self, agent: Agent) -> None:
        super().__init__()
        self.agent = agent

    def forward(self, *arrays: Tensor) -> Tensor | tuple[Tensor, ...]:
        agent = self.agent
        layout, actions = agent.spaces.observations, agent.spaces.actions
        pixels: list[Tensor] = []
        values: list[Tensor] = []
        given = {leaf.path: a for leaf, a in zip(agent.spaces.visible.leaves, arrays, strict=False)}
        for leaf in sorted(layout.leaves, key=lambda leaf: leaf.start):
            blank = arrays[0].new_zeros(arrays[0].shape[0], leaf.size)  # for a private key
            flat = given.get(leaf.path, blank).reshape(-1, leaf.size)
            if leaf in layout.images:
                pixels.append(flat.float())
            else:
                values.append(flat.to(agent.encoder.value_dtype))
        features = agent.encoder.encode(
            *(torch.cat(x, -1) if x else None for x in (pixels, values))
        )
        memory = arrays[-1].clone() if agent.memory_size else agent.blank_memory(1)
        under_way = torch.ones_like(features[:, 0])
        row = agent.decide(agent.embed(features), under_way, greedy, memory)[2]
        outputs = [
            row.reshape(-1, actions.size)[:, leaf.columns]
            .to(torch.from_numpy(np.zeros(0, leaf.space.dtype)).dtype)
            .reshape(-1, *leaf.shape)
            for leaf in actions.leaves
        ]
        outputs += [memory] if agent.memory_size else []
        return tuple(outputs) if len(outputs) > 1 else outputs[0]


def export_agent(agent: Agent, file_format: str, path: Path) -> Export:
    """The file appears only once it has been run, and has matched the live agent."""
    if file_format == "onnx":
        require_extra("onnx", "ONNX export", "onnx", "onnxscript", "onnxruntime")
    inputs, outputs = _signatures(agent)
    generator = np.random.default_rng(0)
    trials = [trial_inputs(agent, size, generator) for size in _TRIAL_BATCHES]
    with blame(RunFailed, "Could not export the policy"), warnings.catch_warnings(action="ignore"):
        program = torch.export.export(
            _Standalone(agent).eval().requires_grad_(False),
            tuple(map(torch.from_numpy, trials[1])),
            dynamic_shapes=(tuple({0: torch.export.Dim("batch")} for _ in inputs),),
        )
        content, run = (
            _as_onnx(program, [*inputs], [*outputs]) if file_format == "onnx" else _as_pt2(program)
        )
        error = max(largest_error(agent, run(arrays), arrays) for arrays in trials)
    if not error <= TOLERANCE:
        raise RunFailed(
            f"The exported actions differ from the policy's by {error:.2g}. Nothing was written."
        )
    with replacing(path) as file:
        file.write(content)
    return Export(path, file_format, inputs, outputs, error)


def _as_pt2(program: Any) -> tuple[bytes, Exported]:
    buffer = io.BytesIO()
    torch.export.save(program, buffer)
    module = torch.export.load(io.BytesIO(buffer.getvalue())).module()

    def run(arrays: list[Array]) -> list[Array]:
        outputs = module(*map(torch.from_numpy, arrays))
        return [each.numpy() for each in ([outputs] if isinstance(outputs, Tensor) else outputs)]

    return buffer.getvalue(), run


def _as_onnx(program: Any, inputs: list[str], outputs: list[str]) -> tuple[bytes, Exported]:
    import onnxruntime

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it lists the torchvision it lacks
    converted = torch.onnx.export(program, input_names=inputs, output_names=outputs, verbose=False)
    assert converted is not None
    content: bytes = converted.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return content, lambda arrays: session.run(None, dict(zip(inputs, arrays, strict=True)))


def _signatures(agent: Agent) -> tuple[dict[str, str], dict[str, str]]:
    spaces = agent.spaces
    inputs = [(".".join(map(str, f.path)) or f.side, f.space) for f in spaces.visible.leaves]
    outputs = [(".".join(map(str, (f.side, *f.path))), f.space) for f in spaces.actions.leaves]
    if agent.memory_size:
        memory = Box(-np.inf, np.inf, (agent.memory_size,))
        inputs, outputs = [*inputs, ("memory", memory)], [*outputs, ("next_memory", memory)]
    names = [name for name, _ in (*inputs, *outputs)]
    if len(set(names)) < len(names):
        inputs = [(f"{name}_{index}", space) for index, (name, space) in enumerate(inputs)]

    def described(named: list[tuple[str, Any]]) -> dict[str, str]:
        return {n: f"{s.dtype}[{', '.join(['batch', *map(str, s.shape)])}]" for n, s in named}

    return described(inputs), described(outputs)
