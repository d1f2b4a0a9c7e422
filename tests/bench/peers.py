"""The peers, and how close each can come to each algorithm's work."""

from dataclasses import dataclass

from tests.bench.rows import PONG
from tests.bench.work import Work


@dataclass(frozen=True)
class Peer:
    title: str
    driver: str  # a module in drivers/
    algos: dict[str, str]  # algorithm -> how the peer's work differs; empty if it does not
    lacks: str = ""  # why it runs no other algorithm
    missing_envs: tuple[str, ...] = ()

    def cannot_run(self, work: Work) -> str:
        if work.algo not in self.algos:
            return self.lacks
        if work.device != "cpu" and self.driver != "sb3":
            return "its driver here runs on the CPU only"
        if work.env == PONG and self.driver != "sb3":
            return "its driver here has no convolutions"
        return f"it cannot train on {work.env}" if work.env in self.missing_envs else ""


_ALIKE = {"ppo": "", "td3": "", "sac": ""}

PEERS = {
    "sb3": Peer(
        "Stable-Baselines3",
        "sb3",
        {
            "a2c": "",
            "a3c": "an independent A2C process for each worker, speeds summed",
            "ddpg": "",
            **_ALIKE,
        },
    ),
    "sbx": Peer(
        "SBX",
        "sbx",
        {"a2c": "its PPO with one epoch and one minibatch, as it has no A2C", "ddpg": "", **_ALIKE},
        lacks="it has no asynchronous algorithm",
    ),
    "rltools": Peer(
        "RLtools",
        "rltools",
        {
            "ddpg": "its TD3 with no delay and no target noise, which still trains two critics, "
            "so it does more work; its C++ module is built beforehand",
            **dict.fromkeys(_ALIKE, "a C++ module that is built beforehand"),
        },
        lacks="it has no A2C or A3C",
        missing_envs=("CartPole-v1",),
    ),
    "rejax": Peer(
        "rejax",
        "rejax",
        {
            "a2c": "its PPO with one epoch, one minibatch and Adam, on gymnax's JAX environment",
            "ddpg": "its TD3 subclassed to one critic, with no delay and no target noise, "
            "on gymnax's JAX environment",
            **dict.fromkeys(_ALIKE, "on gymnax's JAX environment"),
        },
        lacks="it has no asynchronous algorithm",
        missing_envs=("HalfCheetah-v5",),
    ),
}
