"""RLtools: a C++ training loop, built for these settings, that steps a Gymnasium environment."""

import time

import gymnasium
import numpy as np
import rltools

from tests.bench.drivers import REPLAY_CAPACITY, serve
from tests.bench.work import Timing, Work


def ddpg(work: Work, make_env):
    (width,) = set(work.hidden)  # its layers all have one width
    settings = {}
    for network in ("ACTOR", "CRITIC"):
        settings |= {
            f"{network}_HIDDEN_DIM": width,
            f"{network}_NUM_LAYERS": len(work.hidden) + 1,
            f"{network}_ACTIVATION_FUNCTION": work.activation.upper(),
            f"{network}_BATCH_SIZE": work.batch_size,
            f"{network}_TRAINING_INTERVAL": 1,
            f"{network}_TARGET_UPDATE_INTERVAL": 1,
        }
    return rltools.TD3(
        make_env,
        # It caches one build a name, so rows must not share one.
        interface_name=f"pgzoo_bench_{width}_{work.batch_size}",
        enable_evaluation=False,
        N_WARMUP_STEPS=work.warmup,
        # A constant, so that a change of scale needs no new build.
        STEP_LIMIT=10**9,
        REPLAY_BUFFER_CAP=REPLAY_CAPACITY,
        TARGET_NEXT_ACTION_NOISE_STD=0.0,
        **settings,
    )


BUILDERS = {"ddpg": ddpg}


def train(work: Work, threads: int) -> Timing:
    del threads  # OpenBLAS takes the count from the environment
    assert (work.envs, work.updates_per_step, work.optimizer) == (1, 1, "adam")

    def make_env():
        env = gymnasium.make(work.env, **work.env_args)
        env = gymnasium.wrappers.RescaleAction(env, np.float32(-1), np.float32(1))
        env.reset(seed=work.seed)
        return env

    state = BUILDERS[work.algo](work, make_env).State(work.seed)
    untimed = max(work.warmup, 100)  # it starts to learn at step 100, whatever the warm-up
    for _ in range(untimed):
        state.step()
    steps = work.steps - untimed
    start = time.perf_counter()
    for _ in range(steps):
        state.step()
    return Timing(steps, time.perf_counter() - start, updates=None)


if __name__ == "__main__":
    serve(train)
