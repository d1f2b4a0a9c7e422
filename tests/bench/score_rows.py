"""The runs behind each table of scores. Presets were tuned on seeds from 100 up."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    env: str
    flags: str  # from the value of --algo on
    goal: float | None = None
    sb3: dict | None = None  # its settings, if Stable-Baselines3 runs beside pgzoo


def _targets(env, goal, *flags):
    return [Row(env, each, goal) for each in flags]


_A3C_AND_A2C = ("a2c", "a2c --advantage gae", "a3c", "a3c --advantage gae")
_MONTE_CARLO = ("reinforce", "reinforce-baseline")
_DDPG = ("ddpg", "ddpg --target-sync hard")
TARGETS = [
    *_targets("CartPole-v1", 475, *_MONTE_CARLO, "actor-critic", *_A3C_AND_A2C),
    *_targets("CartPole-v1", 475, "impala", "ppo", "trpo", "dqn", "pqn"),
    *_targets("Pendulum-v1", -200, "spg", "actor-critic", "a2c", "a3c", "ppo", "trpo"),
    *_targets("Pendulum-v1", -200, *_DDPG, "td3", "sac"),
    *_targets("Pendulum-v1", -200, "tqc --steps 1e4", "crossq --steps 1e4", "td7 --steps 1e4"),
    *_targets("Acrobot-v1", -100, "actor-critic", "a2c", "a3c", "ppo"),
    *_targets("LunarLander-v3", 200, "a3c", "ppo"),
    *_targets("MountainCarContinuous-v0", 90, "ddpg"),
    *_targets("InvertedPendulum-v5", 950, "spg", "ddpg"),
]

# Tianshou's best point of the evaluation curve averaged over 10 seeds, on the v3 environments.
_PUBLISHED = {"a2c": (1830, 1253, 1092), "trpo": (4471, 2046, 3827), "ppo": (5784, 2609, 3589)}
MUJOCO = [
    Row(env, f"{algo} --steps 1e6 --eval-every 1e5", goal)
    for algo, goals in _PUBLISHED.items()
    for env, goal in zip(("HalfCheetah-v5", "Hopper-v5", "Walker2d-v5"), goals, strict=True)
]

# RL Zoo's settings for MuJoCo, with SAC's layers of 256 for all three.
_SHARED = {"learning_starts": 10_000, "policy_kwargs": {"net_arch": [256, 256]}}
_ZOO = {"sac": {}, "td3": {"noise": 0.1}, "ddpg": {"noise": 0.1}}
REPLAY = [
    Row("HalfCheetah-v5", f"{algo} --steps 1e5", sb3=_SHARED | settings)
    for algo, settings in _ZOO.items()
]

# One recipe with one setting, and the score that it aims at.
_WALKERS = {"HalfCheetah-v5": 7000, "Hopper-v5": 2500, "Walker2d-v5": 3500, "BipedalWalker-v3": 280}
WALKERS = [Row(env, "tqc", goal) for env, goal in _WALKERS.items()]

# Rows, seeds, and the episodes that score a policy.
SUITES = {
    "targets": (TARGETS, 5, 100),
    "mujoco": (MUJOCO, 3, 10),
    "replay": (REPLAY, 3, 10),
    "walkers": (WALKERS, 5, 10),
}
