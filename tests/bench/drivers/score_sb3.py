"""Train Stable-Baselines3 and score its final policy. Each argument is one run, as JSON."""

import json
import pkgutil
import sys
import time

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.noise import NormalActionNoise


def make(name: str) -> gymnasium.Env:
    env = pkgutil.resolve_name(name)() if ":" in name else gymnasium.make(name)
    is_dict = isinstance(env.observation_space, gymnasium.spaces.Dict)
    return gymnasium.wrappers.FlattenObservation(env) if is_dict else env


def score(algo: str, env: str, steps: int, seed: int, episodes: int, settings: dict) -> dict:
    scored = Monitor(make(env))
    if noise := settings.pop("noise", None):
        shape = scored.action_space.shape
        settings["action_noise"] = NormalActionNoise(np.zeros(shape), np.full(shape, noise))
    began = time.process_time()
    model = getattr(stable_baselines3, algo.upper())("MlpPolicy", make(env), seed=seed, **settings)
    for module in model.policy.modules():
        for group in getattr(getattr(module, "optimizer", None), "param_groups", []):
            group["fused" if "fused" in group else "foreach"] = True
    model.learn(steps)
    seconds = time.process_time() - began
    scored.reset(seed=10_000 + seed)
    mean, _ = evaluate_policy(model, scored, episodes)
    return {"eval_return": round(float(mean), 3), "train_seconds": round(seconds, 1)}


if __name__ == "__main__":
    # These save time and leave the algorithms as they are, as do the fused optimizers.
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.distributions.Distribution.set_default_validate_args(False)
    for request in sys.argv[1:]:
        print(json.dumps(score(**json.loads(request))), flush=True)
