"""The tasks of the benchmark of defaults. The peer imports this too, so it has no pgzoo."""

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from gymnasium.spaces import Box, Dict, Discrete

_HERE = "tests.bench.suite"
DISCRETE = {
    "Acrobot": "Acrobot-v1",
    "MountainCar": "MountainCar-v0",
    "LunarLander": "LunarLander-v3",
    "Bandit": f"{_HERE}:Bandit",
    "Lake": f"{_HERE}:lake",
    "Unlock": f"{_HERE}:unlock",
}
CONTINUOUS = {
    "MountainCarContinuous": "MountainCarContinuous-v0",
    "BipedalWalker": "BipedalWalker-v3",
    "Pusher": "Pusher-v5",
    "Swimmer": "Swimmer-v5",
    "Hopper": "Hopper-v5",
    "Battery": f"{_HERE}:Battery",
}
TASKS = DISCRETE | CONTINUOUS
ON_POLICY_STEPS, REPLAY_STEPS, EPISODES = 200_000, 30_000, 20


class Bandit(gym.Env):
    """Ten rounds. Of 8 arms, the one that a fixed linear map of the context prefers pays 1."""

    observation_space, action_space = Box(-1, 1, (4,)), Discrete(8)
    preferences = np.random.default_rng(0).normal(size=(8, 4))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.round = 0
        return self._next_context(), {}

    def step(self, action):
        reward = float(action == (self.preferences @ self.context).argmax())
        self.round += 1
        return self._next_context(), reward, self.round == 10, False, {}

    def _next_context(self):
        self.context = self.np_random.uniform(-1, 1, 4).astype(np.float32)
        return self.context


def lake():
    """A slippery 7 × 7 lake that pays only at its far corner."""
    return gym.make("FrozenLake-v1", desc=generate_random_map(7, seed=0))


def unlock():
    """Find a key, and open the door with it. The mission is always the same, and is left out."""
    env = gym.make("minigrid:MiniGrid-Unlock-v0")
    return gym.wrappers.FilterObservation(env, ["image", "direction"])


class Battery(gym.Env):
    """For two days, buy or sell up to 1 kWh an hour, with room for 4. Prices follow the sun."""

    action_space = Box(-1, 1, (1,))
    observation_space = Dict(
        charge=Box(0, 4, (1,)),
        prices=Box(-np.inf, np.inf, (4,)),
        hour=Discrete(24),
        hours_left=Box(0, 48, (1,)),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hours = self.np_random.integers(24) + np.arange(52)
        shocks = np.convolve(self.np_random.normal(0, 6, 71), 0.8 ** np.arange(20), "valid")
        self.prices = 50 - 25 * np.sin(self.hours * np.pi / 12) + shocks
        self.now, self.charge = 3, 0.0
        return self._observe(), {}

    def step(self, action):
        bought = min(max(float(action[0]), -self.charge), 4 - self.charge)
        self.charge = min(max(self.charge + bought, 0), 4)
        price = self.prices[self.now]
        self.now += 1
        profit = -bought * price - abs(bought) * (2 + 0.05 * price)
        return self._observe(), profit, self.now == 51, False, {}

    def _observe(self):
        return {
            "charge": np.float32([self.charge]),
            "prices": np.float32(self.prices[self.now - 3 : self.now + 1]),
            "hour": int(self.hours[self.now] % 24),
            "hours_left": np.float32([51 - self.now]),
        }
