"""A Gymnasium `VectorEnv` in any autoreset mode, with NumPy or torch arrays."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from torch import Tensor

from pgzoo.base.info import add_tracked, at_the_end
from pgzoo.envs.batch import EnvBatch
from pgzoo.envs.forms import autoreset_mode, first_tensor
from pgzoo.envs.resetting import NEW_STEP, observation_of
from pgzoo.envs.tensor_rows import as_tensor, one_for_each, pack_batch, unpack_batch
from pgzoo.envs.wrappers import close_quietly
from pgzoo.parts.leaves import Array, leaves_of, nest
from pgzoo.parts.observations import MASK_KEY
from pgzoo.parts.spaces import Spaces

_FINAL_KEYS = ("final_obs", "final_observation")
_LOST = (
    "The environment gives no info['final_obs'], so a truncated episode is bootstrapped from the "
    "observation before its last."
)


class VectorBatch(EnvBatch):
    """Its copies can neither wait nor reset alone, so a reset begins every episode anew.

    A copy is not `present` in the step that resets it, nor between a `cap` and its own end.
    """

    has_gaps = True

    def __init__(
        self,
        env: Any,
        spaces: Spaces,
        seed: int,
        cap: int | None,
        device: str = "cpu",
        tracked: Sequence[str] = (),
    ) -> None:
        super().__init__(spaces, env.num_envs)
        self.env, self._mode, self._cap, self._seed = env, autoreset_mode(env), cap, seed
        self.device, self._given_on, self._is_seeded = device, None, False
        self._elapsed = np.zeros(self.count, np.int64)
        self._resetting, self._capped = np.zeros((2, self.count), bool)
        self._steps, self._tracked = 0, tracked
        self._sums: dict[int, dict[str, float]] = defaultdict(dict)

    def reset(self, indices: Sequence[int]) -> None:
        self._take_start(self.env.reset(seed=None if self._is_seeded else self._seed))
        self._is_seeded = True
        self._elapsed[:] = self._resetting[:] = self._capped[:] = 0
        self._sums.clear()

    def step(self, actions: Any, active: Sequence[int]) -> list[int]:
        out, count = self.tensors, self.count
        result = self.env.step(self._unpacked(actions))
        if not (isinstance(result, tuple) and len(result) == 5):
            raise TypeError(f"step() {NEW_STEP}")
        observation, reward, terminated, truncated, info = result
        out.reward.copy_(one_for_each("the reward", reward, count))
        self.terminated[:] = one_for_each("terminated", terminated, count).cpu().numpy()
        self.truncated[:] = one_for_each("truncated", truncated, count).cpu().numpy()
        ended = (self.terminated | self.truncated) & ~self._resetting
        self.present[:] = ~(self._resetting | self._capped)
        self._steps += 1

        ends = bool(ended.any())
        in_same_step = ends and self._mode == AutoresetMode.SAME_STEP
        final = torch.from_numpy(ended).to(self.device) if ends and not in_same_step else None
        self._pack(observation, info, out.next_observation, final)
        if in_same_step:
            self._swap_in_final(ended, info)
        else:
            out.observation.copy_(out.next_observation)
        if ends and self._mode == AutoresetMode.DISABLED:
            self._take_start(self.env.reset(options={"reset_mask": ended.copy()}), ended)
        self._resetting[:] = ended & (self._mode == AutoresetMode.NEXT_STEP)
        self._elapsed[:] = (self._elapsed + self.present) * ~ended
        self.truncated |= (cut := self._elapsed == (self._cap or -1)) & self.present
        self._read(info, active)
        self._capped[:] = (self._capped | cut) & ~ended
        if self._capped.any() and self._capped[active].all():
            self.reset(active)
        if self.device != "cpu":
            for name in ("terminated", "truncated", "present"):
                getattr(out, name).copy_(torch.from_numpy(getattr(self, name)))
        return np.flatnonzero((self.terminated | self.truncated) & self.present).tolist()

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._steps}

    def load_state_dict(self, state: dict[str, Any]) -> list[int]:
        self._steps = state["steps"]
        self._seed = int(np.random.default_rng([self._seed, self._steps]).integers(2**31))
        self._is_seeded = False
        self.reset(everyone := list(range(self.count)))
        return everyone

    def close(self) -> None:
        close_quietly(self.env)

    def _read(self, info: Any, active: Sequence[int]) -> None:
        over = (self.terminated | self.truncated) & self.present
        for index in np.flatnonzero(self.present if self._tracked else over).tolist():
            own = _of_copy(info, index, self.count) if info else {}
            own = own.get("final_info") or own if over[index] else own
            add_tracked(self._sums[index], own, self._tracked)
            if over[index]:
                sums = self._sums.pop(index)
                if index in active:
                    self.infos[index].append(at_the_end(own, sums))

    def _swap_in_final(self, ended: Array, info: Mapping[str, Any]) -> None:
        """The next observations are those after the resets, and the old ones are still there."""
        out, rows = self.tensors, self.tensors.observation.clone()
        flags = torch.from_numpy(ended).to(self.device)
        final = next((info[key] for key in _FINAL_KEYS if info.get(key) is not None), None)
        if final is None:
            self.notice = _LOST if (self.truncated & ~self.terminated).any() else self.notice
        elif isinstance(final, list) or getattr(final, "dtype", None) == np.dtype(object):
            picked = torch.from_numpy(np.flatnonzero(ended))
            space = self.spaces.observation_space
            stacked = nest(space, iter(_stacked([final[i] for i in picked.tolist()], space)))
            self._pack(stacked, None, some := rows[picked], flags[picked])
            rows[picked] = some
        else:
            self._pack(final, None, rows, torch.ones_like(flags))
        out.observation.copy_(out.next_observation)
        out.next_observation.copy_(torch.where(flags[:, None], rows, out.observation))

    def _take_start(self, result: Any, which: Array | None = None) -> None:
        observation, rows = observation_of(result), self.tensors.observation
        given = first_tensor(observation)
        self._given_on = None if given is None else given.device
        fresh = rows if which is None else rows.clone()
        others = None if which is None else torch.from_numpy(~which).to(self.device)
        self._pack(observation, result[1], fresh, others)
        if others is not None:
            rows.copy_(torch.where(others[:, None], rows, fresh))

    def _pack(self, observation: Any, info: Any, rows: Tensor, final: Tensor | None) -> None:
        """With no `info`, the observations are final ones."""
        masks = self.spaces.masks
        if masks and masks.source != "observation":
            mask: Any = torch.ones(len(rows), masks.size)
            if info is not None:
                mask = info[MASK_KEY] if masks.source == "info" else self._masks_by_method()
            observation = {"observation": observation, MASK_KEY: mask}
        pack_batch(self.spaces, observation, rows, final)

    def _masks_by_method(self) -> Any:
        env = self.env.unwrapped
        return env.action_masks() if hasattr(env, "action_masks") else env.call("action_masks")

    def _unpacked(self, sent: Any) -> Any:
        layout, sent = self.spaces.actions, torch.as_tensor(sent)
        if self._given_on is not None:
            return unpack_batch(layout, sent.to(self._given_on))
        action = unpack_batch(layout, sent)
        return nest(layout.space, (leaf.pick(action).numpy() for leaf in layout.leaves))


def _of_copy(info: Mapping[Any, Any], index: int, count: int) -> dict[Any, Any]:
    """A batch's `info` has an array for each key, and under `_key` which copies gave it."""
    own = {}
    for key, value in info.items():
        given = info.get(f"_{key}")
        if (
            str(key).startswith("_")
            or key in _FINAL_KEYS
            or (given is not None and not given[index])
        ):
            continue
        if isinstance(value, Mapping):
            own[key] = _of_copy(value, index, count)
        elif getattr(value, "shape", ())[:1] == (count,):
            own[key] = value[index]
    return own


def _stacked(observations: list[Any], space: Any) -> list[Tensor]:
    return [
        torch.stack([as_tensor(leaf.pick(each)) for each in observations])
        for leaf in leaves_of(space, "observation")
    ]
