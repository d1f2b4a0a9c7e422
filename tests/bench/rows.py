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

ROWS = {
    "a2c": Work("a2c", "CartPole-v1", steps=60_000, envs=8, rollout_steps=5),
    "a3c": Work("a3c", "CartPole-v1", steps=24_000, workers=2, rollout_steps=5),
    "ddpg": _DDPG,
    "ddpg-wide": replace(_DDPG, steps=1_300, hidden=(256, 256), batch_size=256),
}
