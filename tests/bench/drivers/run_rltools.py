"""RLtools: a C++ training loop, built for these settings, that steps a Gymnasium environment."""

import time
from functools import partial

import gymnasium
import numpy as np
import rltools

from tests.bench.drivers import REPLAY_CAPACITY, serve
from tests.bench.work import Timing, Work


def shared_settings(work: Work) -> dict:
    (width,) = set(work.hidden)  # its layers all have one width
    settings = {
        # It caches one build a name, so rows must not share one.
        "interface_name": f"pgzoo_bench_{work.algo}_{width}_{work.batch_size}",
        "enable_evaluation": False,
        "STEP_LIMIT": 10**9,  # a constant, so that a change of scale needs no new build
    }
    for network in ("ACTOR", "CRITIC"):
        settings[f"{network}_HIDDEN_DIM"] = width
        settings[f"{network}_NUM_LAYERS"] = len(work.hidden) + 1
        settings[f"{network}_ACTIVATION_FUNCTION"] = work.activation.upper()
    return settings


def from_replay(algorithm, work: Work, make_env, **settings):
    assert (work.envs, work.updates_per_step) == (1, 1)
    return algorithm(
        make_env,
        N_WARMUP_STEPS=work.warmup,
        REPLAY_BUFFER_CAP=REPLAY_CAPACITY,
        ACTOR_BATCH_SIZE=work.batch_size,
        CRITIC_BATCH_SIZE=work.batch_size,
        **shared_settings(work),
        **settings,
    )


def ppo(work: Work, make_env):
    return rltools.PPO(
        make_env,
        N_ENVIRONMENTS=work.envs,
        ON_POLICY_RUNNER_STEPS_PER_ENV=work.rollout_steps,
        N_EPOCHS=work.epochs,
        BATCH_SIZE=work.batch_size,
        TOTAL_STEP_LIMIT=None,
        evaluation_interval=10**9,
        **shared_settings(work),
    )


AS_DDPG = {
    "ACTOR_TRAINING_INTERVAL": 1,
    "ACTOR_TARGET_UPDATE_INTERVAL": 1,
    "CRITIC_TARGET_UPDATE_INTERVAL": 1,
    "TARGET_NEXT_ACTION_NOISE_STD": 0.0,
}
BUILDERS = {
    "ppo": ppo,
    "ddpg": partial(from_replay, rltools.TD3, **AS_DDPG),
    "td3": partial(from_replay, rltools.TD3),
    "sac": partial(from_replay, rltools.SAC),
}


def train(work: Work, threads: int) -> Timing:
    del threads  # OpenBLAS takes the count from the environment
    assert work.optimizer == "adam"

    def make_env():
        env = gymnasium.make(work.env, **work.env_args)
        env = gymnasium.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))
        env.reset(seed=work.seed)
        return env

    state = BUILDERS[work.algo](work, make_env).State(work.seed)
    # From replay, it starts to learn at step 100, whatever the warm-up.
    untimed = 1 if work.epochs else max(work.warmup, 100)
    for _ in range(untimed):
        state.step()
    rounds = work.steps // work.round_steps - untimed
    start = time.perf_counter()
    for _ in range(rounds):
        state.step()
    return Timing(rounds * work.round_steps, time.perf_counter() - start, updates=None)


if __name__ == "__main__":
    serve(train)
