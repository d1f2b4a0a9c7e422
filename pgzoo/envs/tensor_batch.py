"""Copies of a `TensorEnv`, whose step is tensor code with the resets and the time limit in it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pgzoo.base.tensors import default_device, place
from pgzoo.base.torch_private import OperatorHook
from pgzoo.envs.batch import RESULTS, EnvBatch
from pgzoo.envs.tensor_env import TensorEnv
from pgzoo.envs.tensor_rows import one_for_each, pack_batch, unpack_batch
from pgzoo.parts.leaves import Array
from pgzoo.parts.spaces import Spaces

State = dict[str, Tensor]
_ALONE = ""  # the key of a state that is one tensor


class TensorBatch(EnvBatch):
    """It draws from torch's global generator, which the run seeds and saves."""

    def __init__(
        self, env: TensorEnv, spaces: Spaces, count: int, cap: int | None, device: str = "cpu"
    ) -> None:
        super().__init__(spaces, count)
        self.env, self.device = env, device
        place([env], device)
        self.limit = env.max_episode_steps or cap or 2**62
        with self._as_the_environment():
            self.state = {k: v.contiguous().clone() for k, v in self._initial(count).items()}
            self.elapsed = torch.zeros(count, dtype=torch.int64)

    @property
    def root(self) -> object:
        """What all the state of `advance` hangs from."""
        results = [getattr(self.tensors, name) for name in RESULTS]
        return {"environment": self.env, "state": (self.state, self.elapsed), "results": results}

    def advance(self, sent: Tensor, active: Tensor) -> dict[str, Tensor]:
        out, count = self.tensors, self.count
        with self._as_the_environment():
            state = {name: each.clone() for name, each in self.state.items()}
            action = unpack_batch(self.spaces.actions, sent)
            result = self.env.step(state.get(_ALONE, state), action)
            if not (isinstance(result, tuple | list) and len(result) == 3):
                raise TypeError("step() must return state, reward, terminated")
            state = self._alike(_named(result[0], count, "step"))
            terminated = one_for_each("terminated", result[2], count)
            if terminated.dtype != torch.bool:
                raise TypeError(f"terminated is {terminated.dtype}, not torch.bool")
            out.reward.copy_(one_for_each("the reward", result[1], count))
            out.terminated.copy_(terminated)
            self.elapsed.add_(active)
            out.truncated.copy_(self.elapsed >= self.limit)
            ended = out.terminated | out.truncated
            self._observe(state, out.next_observation, ended)
            self._begin(ended & active, self._initial(count), _chosen(active, state, self.state))
        return {}

    def advance_with_plain_draws(self, sent: Tensor, active: Tensor) -> dict[str, Tensor]:
        """The form that is recorded."""
        with OperatorHook(_with_plain_draws):
            return self.advance(sent, active)

    def step(self, actions: Array, active: Sequence[int]) -> list[int]:
        flags = self._flags(active)
        self.advance(torch.from_numpy(actions).to(self.device), flags)
        ended: list[int] = (flags & (self.elapsed == 0)).nonzero()[:, 0].tolist()
        return ended

    def reset(self, indices: Sequence[int]) -> None:
        with self._as_the_environment():
            self._begin(self._flags(indices), self._initial(self.count), self.state)

    def reset_with(self, seeds: Sequence[int]) -> None:
        starts = {}
        gpus = [] if self.device == "cpu" else [torch.cuda.current_device()]
        with self._as_the_environment():
            with torch.random.fork_rng(gpus):
                for seed in set(seeds):
                    torch.manual_seed(seed) if gpus else torch.default_generator.manual_seed(seed)
                    starts[seed] = self._alike(self._initial(1))
            rows = [starts[seed] for seed in [*seeds] + [seeds[0]] * (self.count - len(seeds))]
            fresh = {name: torch.cat([row[name] for row in rows]) for name in self.state}
            self._begin(self._flags(range(len(seeds))), fresh, self.state)

    def state_dict(self) -> dict[str, Any]:
        state = {name: each.cpu() for name, each in self.state.items()}
        # An observation may be noisy.
        seen = self.tensors.observation.cpu()
        return {"state": state, "elapsed": self.elapsed.cpu(), "observation": seen}

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        saved, elapsed = state["state"], torch.as_tensor(state["elapsed"])
        if {k: v.shape for k, v in saved.items()} != {k: v.shape for k, v in self.state.items()}:
            return list(range(self.count))  # its file was edited
        for name, each in self.state.items():
            each.copy_(torch.as_tensor(saved[name]))
        self.elapsed.copy_(elapsed)
        self.tensors.observation.copy_(torch.as_tensor(state["observation"]))
        return []

    def _begin(self, which: Tensor, fresh: State, others: State) -> None:
        for name, each in _chosen(which, self._alike(fresh), others).items():
            self.state[name].copy_(each)
        self.elapsed.masked_fill_(which, 0)
        self._observe(self.state, self.tensors.observation)

    def _initial(self, count: int) -> State:
        return _named(self.env.initial(count), count, "initial")

    def _observe(self, state: State, rows: Tensor, final: Tensor | None = None) -> None:
        pack_batch(self.spaces, self.env.observe(state.get(_ALONE, state)), rows, final)

    def _alike(self, state: State) -> State:
        if state.keys() != self.state.keys():
            then, now = (
                "one tensor" if _ALONE in each else sorted(each) for each in (self.state, state)
            )
            raise ValueError(f"the state's keys changed from {then} to {now}")
        for name, each in state.items():
            then, now = (f"{t.dtype} {[*t.shape[1:]]}" for t in (self.state[name], each))
            if then != now:
                raise ValueError(f"{_title(name)} changed from {then} to {now}, for each copy")
        return state

    def _flags(self, indices: Sequence[int]) -> Tensor:
        flags = torch.zeros(self.count, dtype=torch.bool, device=self.device)
        flags[list(indices)] = True
        return flags

    @contextmanager
    def _as_the_environment(self) -> Iterator[None]:
        with torch.no_grad(), default_device(self.device):
            yield


def _named(state: Any, count: int, method: str) -> State:
    named = dict(state) if isinstance(state, Mapping) else {_ALONE: state}
    for name, each in named.items():
        if not isinstance(each, Tensor) or each.shape[:1] != (count,):
            found = f"shape {[*each.shape]}" if isinstance(each, Tensor) else type(each).__name__
            raise TypeError(
                f"{method}() gave {found} for {_title(name)}, where a tensor [{count}, …] is needed"
            )
    return named


def _title(name: str) -> str:
    return "the state" if name == _ALONE else f"state[{name!r}]"


def _chosen(which: Tensor, these: State, others: State) -> State:
    return {
        name: torch.where(which.view(-1, *[1] * (each.dim() - 1)), each, others[name])
        for name, each in these.items()
    }


def _with_plain_draws(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Common draws by way of `rand` and `randn`, which native code can make."""
    match str(operator):
        case _ if kwargs.get("generator") is not None:
            return operator(*args, **kwargs)
        case "aten.randint.default" | "aten.randint.low":
            low, high, size = (0, *args)[-3:]
            shares = torch.rand(size, dtype=torch.float64, device=kwargs.get("device"))
            whole = (shares * (high - low)).floor() + low
            return whole.new_empty(size, dtype=kwargs.get("dtype") or torch.int64).copy_(whole)
        case "aten.uniform_.default":
            low, high = (*args, *(0, 1)[len(args) - 1 :])[1:]
            return args[0].copy_(torch.rand_like(args[0]) * (high - low) + low)
        case "aten.normal_.default":
            mean, deviation = (*args, *(0, 1)[len(args) - 1 :])[1:]
            return args[0].copy_(torch.randn_like(args[0]) * deviation + mean)
        case "aten.bernoulli.default":
            return torch.empty_like(args[0]).copy_(torch.rand_like(args[0]) < args[0])
    return operator(*args, **kwargs)
