"""The rows of the throughput benchmark.

A row for a new algorithm also needs an entry in `Peer.algos` (peers.py) and a builder in the
driver of each peer that has it.
"""

from dataclasses import replace

from tests.bench.work import Work

_DDPG = Work(
    "ddpg",
    "Pendulum-v1",
    steps=4_100,
    activation="relu",
    optimizer="adam",
    batch_size=64,
    warmup_steps=100,
    updates_per_step=1,
)
_SAC = replace(_DDPG, algo="sac", steps=3_100, batch_size=100)
_WIDE = {"steps": 1_100, "hidden": (256, 256), "batch_size": 256}
PONG = "ALE/Pong-v5"
_CNN = {"embedding": 512, "hidden": (256,), "activation": "relu"}


def _ppo(env, envs, rollout_steps, epochs, batch_size, rounds, **more):
    sizes = {
        "envs": envs,
        "rollout_steps": rollout_steps,
        "epochs": epochs,
        "batch_size": batch_size,
    }
    return Work("ppo", env, rounds * envs * rollout_steps, optimizer="adam", **sizes, **more)


ROWS = {
    "a2c": Work("a2c", "CartPole-v1", steps=60_000, envs=8, rollout_steps=5),
    "a3c": Work("a3c", "CartPole-v1", steps=24_000, workers=2, rollout_steps=5),
    "ppo-cartpole": _ppo("CartPole-v1", 8, 128, 4, 256, rounds=60),
    "ppo-pendulum": _ppo("Pendulum-v1", 4, 1024, 2, 256, rounds=14),
    "ppo-cheetah": _ppo("HalfCheetah-v5", 1, 2048, 10, 64, rounds=6),
    "ddpg": _DDPG,
    "td3": replace(_SAC, algo="td3"),
    "sac": _SAC,
    "ddpg-wide": replace(_DDPG, **_WIDE),
    "sac-wide": replace(_SAC, **_WIDE),
    "ppo-pong": _ppo(PONG, 8, 128, 4, 256, rounds=7, **_CNN),
    "ppo-pong-processes": _ppo(PONG, 8, 128, 4, 256, rounds=7, env_processes=8, **_CNN),
    "a3c-pong": Work("a3c", PONG, steps=9_600, envs=8, workers=2, rollout_steps=5, **_CNN),
}
