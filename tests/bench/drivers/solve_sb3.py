"""Train Stable-Baselines3's PPO, with RL Zoo's tuned settings, until it solves CartPole-v1.

Takes the seed and the return to reach. Prints the same keys as `pgzoo run --json`.
"""

import json
import sys

from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

SCHEDULE_STEPS = 100_000
EPISODES = 100


class StopAt(BaseCallback):
    def __init__(self, target: float):
        super().__init__()
        self.target = target
        self.returns: list[float] = []
        self.reached = False

    def _on_step(self) -> bool:
        ended = [info["episode"]["r"] for info in self.locals["infos"] if "episode" in info]
        self.returns += ended
        if ended and len(self.returns) >= EPISODES:
            self.reached = bool(sum(self.returns[-EPISODES:]) / EPISODES >= self.target)
        return not self.reached


def main(seed: int, target: float) -> None:
    model = PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", 8),
        n_steps=32,
        batch_size=256,
        gae_lambda=0.8,
        gamma=0.98,
        n_epochs=20,
        ent_coef=0.0,
        learning_rate=lambda remaining: 1e-3 * remaining,
        clip_range=lambda remaining: 0.2 * remaining,
        seed=seed,
        device="cpu",
    )
    stop = StopAt(target)
    model.learn(SCHEDULE_STEPS, callback=stop)
    print(json.dumps({"steps": model.num_timesteps, "stopped_early": stop.reached}))


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
