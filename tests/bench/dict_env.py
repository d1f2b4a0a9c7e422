"""A cheap environment with Dict observations, so that their handling dominates the timing."""

import gymnasium
import numpy as np
from gymnasium import spaces

EPISODE_STEPS = 50
MOVES = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]], dtype=np.float32)


class Reach(gymnasium.Env):
    """Move a point on a square towards a goal."""

    def __init__(self):
        self.observation_space = spaces.Dict(
            position=spaces.Box(-1, 1, (2,)),
            goal=spaces.Box(-1, 1, (2,)),
            phase=spaces.Discrete(4),
        )
        self.action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        self.time = 0
        return self._observe(), {}

    def step(self, action):
        self.position = (self.position + 0.1 * action).clip(-1, 1).astype(np.float32)
        self.time += 1
        reward = -float(np.abs(self.position - self.goal).sum())
        return self._observe(), reward, False, self.time >= EPISODE_STEPS, {}

    def _observe(self):
        return {"position": self.position, "goal": self.goal, "phase": self.time % 4}


class DiscreteReach(Reach):
    """The same, with four moves."""

    def __init__(self):
        super().__init__()
        self.action_space = spaces.Discrete(len(MOVES))

    def step(self, action):
        return super().step(MOVES[action])
