"""A goal environment, for tests and for the figures in the docs."""

import gymnasium as gym
from gymnasium.spaces import Dict, Discrete, MultiBinary


class Bits(gym.Env):
    """Flip one bit a step until all match the goal. Every other step costs 1."""

    def __init__(self, bits=15):
        self.observation_space = Dict(
            achieved_goal=MultiBinary(bits), desired_goal=MultiBinary(bits)
        )
        self.action_space, self.limit = Discrete(bits), bits

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.goal = self.np_random.integers(2, size=(2, self.limit), dtype="int8")
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.bits[action] ^= 1
        self.steps += 1
        reward = self.compute_reward(self.bits, self.goal, {})
        return (
            self.observe(),
            reward,
            not reward,
            self.steps == self.limit,
            {"is_success": not reward},
        )

    def compute_reward(self, achieved, desired, info):
        return -float((achieved != desired).any())

    def observe(self):
        return {"achieved_goal": self.bits.copy(), "desired_goal": self.goal.copy()}
