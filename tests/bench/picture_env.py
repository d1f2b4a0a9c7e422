"""Small pictures that cost next to nothing, so that the convolutions dominate the timing."""

import gymnasium
import numpy as np


class Dots(gymnasium.Env):
    """Say whether the dot is in the upper or the lower half."""

    observation_space = gymnasium.spaces.Box(0, 255, (16, 16, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, column = self.np_random.integers(16, size=2)
        self.picture = np.zeros((16, 16, 3), np.uint8)
        self.picture[self.row, column] = 255
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.row // 8), True, False, {}
