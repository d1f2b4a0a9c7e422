"""Stable-Baselines3."""

import runpy
import time
from functools import partial

import gymnasium
import numpy as np
import torch
from stable_baselines3 import A2C, DDPG, PPO, SAC, TD3
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import SubprocVecEnv

from tests.bench.drivers import REPLAY_CAPACITY, serve
from tests.bench.work import Timing, Work

ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}
OPTIMIZERS = {"adam": torch.optim.Adam, "rmsprop": torch.optim.RMSprop}


def atari_game(name: str):
    """With the same wrappers as in pgzoo. SB3's CNN has 512 features."""
    game = gymnasium.make(f"ale_py:{name}", frameskip=1, obs_type="grayscale")
    return gymnasium.wrappers.FrameStackObservation(gymnasium.wrappers.AtariPreprocessing(game), 4)


def shared_settings(work: Work, activation, optimizer) -> dict:
    """The arguments that every algorithm takes, here and in SBX."""
    path, _, name = work.env.partition(":")
    factory = runpy.run_path(path)[name] if name else partial(gymnasium.make, work.env)
    factory = partial(atari_game, work.env) if work.embedding else factory
    batch = SubprocVecEnv if work.env_processes else None  # a process for each environment
    env = make_vec_env(factory, work.envs, env_kwargs=work.env_args, vec_env_cls=batch)
    nested = isinstance(env.observation_space, gymnasium.spaces.Dict)
    return {
        "policy": "MultiInputPolicy" if nested else "CnnPolicy" if work.embedding else "MlpPolicy",
        "env": env,
        "seed": work.seed,
        "device": work.device,
        "policy_kwargs": {
            "net_arch": list(work.hidden),
            "activation_fn": activation,
            "optimizer_class": optimizer,
        },
    }


def replay_settings(work: Work, env) -> dict:
    shape = env.action_space.shape
    noise = None if work.algo == "sac" else NormalActionNoise(np.zeros(shape), np.full(shape, 0.1))
    return {
        "buffer_size": REPLAY_CAPACITY,
        "learning_starts": work.warmup,
        "batch_size": work.batch_size,
        "train_freq": 1,
        "gradient_steps": work.envs * work.updates_per_step,
        "action_noise": noise,
    }


def from_replay(algorithm, work: Work, settings: dict):
    return algorithm(**settings, **replay_settings(work, settings["env"]))


def in_epochs(algorithm, work: Work, settings: dict):
    sizes = {"n_steps": work.rollout_steps, "batch_size": work.batch_size, "n_epochs": work.epochs}
    return algorithm(**settings, **sizes)


def time_learning(model, work: Work, untimed_rounds: int) -> Timing:
    model.learn(work.warmup + untimed_rounds * work.round_steps)
    steps, updates = model.num_timesteps, model._n_updates
    start = time.perf_counter()
    model.learn(max(work.steps - steps, work.round_steps), reset_num_timesteps=False)
    seconds = time.perf_counter() - start
    in_each = work.round_steps // work.batch_size if work.epochs else 1  # PPO counts epochs
    return Timing(model.num_timesteps - steps, seconds, (model._n_updates - updates) * in_each)


def a2c(work: Work, settings: dict):
    if work.optimizer == "rmsprop":
        settings["policy_kwargs"]["optimizer_kwargs"] = {"eps": 1e-5}  # as A2C's own default
    return A2C(**settings, n_steps=work.rollout_steps)


BUILDERS = {
    "a2c": a2c,
    "a3c": a2c,
    "ppo": partial(in_epochs, PPO),
    "ddpg": partial(from_replay, DDPG),
    "td3": partial(from_replay, TD3),
    "sac": partial(from_replay, SAC),
}


def train(work: Work, threads: int) -> Timing:
    torch.set_num_threads(threads)
    settings = shared_settings(work, ACTIVATIONS[work.activation], OPTIMIZERS[work.optimizer])
    return time_learning(BUILDERS[work.algo](work, settings), work, untimed_rounds=1)


if __name__ == "__main__":
    serve(train)
