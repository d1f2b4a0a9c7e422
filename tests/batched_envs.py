"""Tiny tensor, vector and multi-agent environments whose right answers are known."""

from functools import partial

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from pettingzoo import ParallelEnv

from pgzoo import TensorEnv

# Each of these shows a name for the episode, its length and the steps so far, and pays 1 a step.
# Episodes of an odd length terminate, and the others are truncated.
STAMPS = Box(0, np.inf, (3,))


class Stamped(gym.Env):
    observation_space, action_space = STAMPS, Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = np.float32([self.np_random.integers(2**24), self.np_random.integers(1, 7), 0])
        return self.seen.copy(), {}

    def step(self, action):
        self.seen[2] += 1
        over, odd = self.seen[2] == self.seen[1], self.seen[1] % 2 == 1
        return self.seen.copy(), 1.0, over and odd, over and not odd, {}


class TensorStamped(TensorEnv):
    observation_space, action_space, max_episode_steps = STAMPS, Discrete(2), 6

    def initial(self, count):
        lengths = torch.tensor([1, 3, 5, 6])[torch.randint(4, (count,))]
        return {"name": torch.randint(2**24, (count,)), "length": lengths, "steps": 0 * lengths}

    def observe(self, state):
        return torch.stack([*state.values()], 1)

    def step(self, state, action):
        state["steps"] += 1
        ends = (state["steps"] == state["length"]) & (state["length"] % 2 == 1)
        return state, torch.ones(len(action)), ends


def vector(mode, single=Stamped):
    return lambda num_envs: SyncVectorEnv([single] * num_envs, autoreset_mode=mode)


class OnTorch(VectorEnv):
    """Like the GPU simulators: tensors, and the whole batch's last observations under one key."""

    def __init__(self, num_envs, key="final_obs", device="cpu"):
        self.inner, self.key = vector(AutoresetMode.SAME_STEP)(num_envs), key
        self.device, self.tensor = device, partial(torch.tensor, device=device)
        self.num_envs, self.auto_reset, self.metadata = num_envs, True, {}
        self.single_observation_space, self.single_action_space = STAMPS, Discrete(2)

    def reset(self, *, seed=None):
        return self.tensor(self.inner.reset(seed=seed)[0]), {}

    def step(self, actions):
        assert actions.device.type == self.device
        *results, info = self.inner.step(actions.cpu().numpy())
        finals = [np.full(3, -1) if each is None else each for each in info.get("final_obs", [])]
        return *map(self.tensor, results), {self.key: self.tensor(np.array(finals))}


class Team(ParallelEnv):
    """Three `Stamped` agents, which end one by one."""

    possible_agents = ("a", "b", "c")

    def __init__(self, single=Stamped):
        self.players = {name: single() for name in self.possible_agents}

    def observation_space(self, agent):
        return self.players[agent].observation_space

    def action_space(self, agent):
        return self.players[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = [*self.players]
        seeds = [None if seed is None else seed + index for index in range(3)]
        starts = [each.reset(seed=s) for each, s in zip(self.players.values(), seeds, strict=True)]
        return tuple(
            dict(zip(self.agents, each, strict=True)) for each in zip(*starts, strict=True)
        )

    def step(self, actions):
        assert sorted(actions) == self.agents
        results = {name: self.players[name].step(action) for name, action in actions.items()}
        self.agents = [name for name, each in results.items() if not any(each[2:4])]
        return tuple({name: each[i] for name, each in results.items()} for i in range(5))


FORMS = {
    "single": Stamped,
    "tensor": TensorStamped,
    **{mode.name: vector(mode) for mode in AutoresetMode},
    "isaac": OnTorch,
    "maniskill": partial(OnTorch, key="final_observation"),
    "team": Team,
}


class Puck(TensorEnv):
    """Doing nothing scores about −38, and the best play about −3."""

    observation_space, action_space = Box(-10, 10, (2,)), Box(-1, 1, (2,))
    max_episode_steps = 50
    push = 0.1

    def initial(self, count):
        return torch.rand(count, 2) * 2 - 1

    def observe(self, state):
        return state

    def step(self, state, action):
        state = state + action * self.push
        distance = state.norm(dim=-1)
        return state, -distance, distance > 5


class TensorDoors(TensorEnv):
    """Two of four doors are open. The later one pays 1, and a locked one costs 100."""

    observation_space = Dict(clock=Discrete(2), action_mask=MultiBinary(4))
    action_space = Discrete(4, start=1)

    def initial(self, count):
        return torch.randint(3, (count,))

    def observe(self, first):
        gap = torch.arange(4) - first[:, None]
        return {"clock": 0 * first, "action_mask": (gap == 0) | (gap == 1)}

    def step(self, first, action):
        gap = action - 1 - first
        return first, torch.where((gap == 0) | (gap == 1), gap, -100), first >= 0
