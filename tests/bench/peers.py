"""The peers, and how close each can come to each algorithm's work."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Peer:
    title: str
    driver: str  # a module in drivers/
    algos: dict[str, str]  # algorithm -> how the peer's work differs; empty if it does not
    lacks: str = ""  # why it runs no other algorithm


PEERS = {
    "sb3": Peer(
        "Stable-Baselines3",
        "sb3",
        {
            "a2c": "",
            "a3c": "an independent A2C process for each worker, speeds summed",
            "ddpg": "",
        },
    ),
    "sbx": Peer(
        "SBX",
        "sbx",
        {"a2c": "its PPO with one epoch and one minibatch, as it has no A2C", "ddpg": ""},
        lacks="it has no asynchronous algorithm",
    ),
    "rltools": Peer(
        "RLtools",
        "rltools",
        {
            "ddpg": "its TD3 with no delay and no target noise, which still trains two critics, "
            "so it does more work; its C++ module is built beforehand"
        },
        lacks="it has no A2C or A3C, and its PPO takes only continuous actions",
    ),
    "rejax": Peer(
        "rejax",
        "rejax",
        {
            "a2c": "its PPO with one epoch, one minibatch and Adam, on gymnax's JAX environment",
            "ddpg": "its TD3 subclassed to one critic, with no delay and no target noise, "
            "on gymnax's JAX environment",
        },
        lacks="it has no asynchronous algorithm",
    ),
}
