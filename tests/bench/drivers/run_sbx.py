"""SBX, which is Stable-Baselines3 with its networks in JAX."""

from functools import partial

import jax
import optax
import torch
from sbx import DDPG, PPO, SAC, TD3

from tests.bench.drivers import confine_jax, serve
from tests.bench.drivers.run_sb3 import from_replay, in_epochs, shared_settings, time_learning
from tests.bench.work import Timing, Work

OPTIMIZERS = {
    "adam": optax.adam,
    # SBX traces each of the optimizer's arguments, so hide all but the one it sets.
    "rmsprop": lambda learning_rate: optax.rmsprop(learning_rate, decay=0.99, eps=1e-5),
}


def a2c(work: Work, settings: dict):
    # On its first pass over a batch, PPO's ratio is 1 and its gradient is A2C's.
    return PPO(
        **settings,
        n_steps=work.rollout_steps,
        batch_size=work.round_steps,
        n_epochs=1,
        gae_lambda=1.0,
        normalize_advantage=False,
    )


BUILDERS = {
    "a2c": a2c,
    "ppo": partial(in_epochs, PPO),
    "ddpg": partial(from_replay, DDPG),
    "td3": partial(from_replay, TD3),
    "sac": partial(from_replay, SAC),
}


def train(work: Work, threads: int) -> Timing:
    confine_jax(threads)
    torch.set_num_threads(1)  # torch only carries its batches
    settings = shared_settings(work, getattr(jax.nn, work.activation), OPTIMIZERS[work.optimizer])
    # JAX may compile again once the first updates have settled the state's types.
    return time_learning(BUILDERS[work.algo](work, settings), work, 2 if work.epochs else 5)


if __name__ == "__main__":
    serve(train)
