"""Train Stable-Baselines3 and score its final policy. Takes one JSON object, and prints one."""

import json
import sys
import time

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import NormalActionNoise


def main(algo: str, env: str, steps: int, seed: int, episodes: int, settings: dict) -> None:
    # These save time and leave the algorithm as it is.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.distributions.Distribution.set_default_validate_args(False)
    if algo != "ppo":
        settings.setdefault("policy_kwargs", {})["optimizer_kwargs"] = {"fused": True}
    scored = Monitor(gymnasium.make(env))
    if noise := settings.pop("noise", None):
        shape = scored.action_space.shape
        settings["action_noise"] = NormalActionNoise(np.zeros(shape), np.full(shape, noise))
    began = time.perf_counter()
    model = getattr(stable_baselines3, algo.upper())("MlpPolicy", env, seed=seed, **settings)
    model.learn(steps)
    seconds = time.perf_counter() - began
    scored.reset(seed=10_000 + seed)
    mean, _ = evaluate_policy(model, scored, episodes)
    print(json.dumps({"eval_return": float(mean), "train_seconds": seconds}))


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
