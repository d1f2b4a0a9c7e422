"""The cells of the breadth benchmark: each recipe's base work, with one factor changed."""

from dataclasses import replace

from tests.bench.rows import ROWS
from tests.bench.work import Work

_EPISODIC = {"envs": 8, "episodes": 8, "optimizer": "adam"}

# Step counts give Stable-Baselines3 about a second of training.
BASES = {
    "reinforce": Work("reinforce", "CartPole-v1", 16_000, **_EPISODIC),
    "reinforce-baseline": Work("reinforce-baseline", "CartPole-v1", 16_000, **_EPISODIC),
    "actor-critic": Work("actor-critic", "CartPole-v1", 4_000, envs=8, optimizer="adam"),
    "a2c": replace(ROWS["a2c"], steps=10_000),
    "a3c": replace(ROWS["a3c"], steps=5_000),
    "spg": Work("spg", "Pendulum-v1", 16_000, **_EPISODIC),
    "ddpg": replace(ROWS["ddpg"], steps=700),
    "ppo": replace(ROWS["ppo-cartpole"], steps=10_240),
    "td3": replace(ROWS["td3"], steps=700),
    "sac": replace(ROWS["sac"], steps=500),
    "impala": replace(ROWS["a3c"], algo="impala", steps=20_000, envs=4, rollout_steps=20),
    "trpo": Work("trpo", "CartPole-v1", 10_240, envs=8, rollout_steps=128, optimizer="adam"),
    "dqn": replace(ROWS["ddpg"], algo="dqn", env="CartPole-v1", steps=1_500),
}
NOT_IN_SB3 = {"impala", "trpo", "dqn", "lstm", "masks"}  # as its driver here has it
CONTINUOUS_ONLY = ("spg", "ddpg", "td3", "sac")
VARIATIONS = (
    "acrobot",
    "lunar-lander",
    "ant",
    "dict",
    "masks",
    "lstm",
    "envs-1",
    "envs-256",
    "width-32",
    "width-512",
)


def cell(recipe: str, variation: str) -> Work | None:
    """The work, shortened where its steps cost more; None if the recipe does not fit."""
    base = BASES[recipe]
    continuous = recipe in CONTINUOUS_ONLY
    match variation:
        case "acrobot":
            return None if continuous else replace(base, env="Acrobot-v1").scaled(0.8)
        case "lunar-lander":
            env_args = {"continuous": True} if continuous else {}
            return replace(base, env="LunarLander-v3", env_args=env_args).scaled(0.8)
        case "ant":
            ant = replace(base, env="Ant-v5").scaled(0.25 if base.episodes else 0.5)
            return None if recipe == "dqn" else ant
        case "masks":
            return None if continuous else replace(base, env="Taxi-v4")
        case "lstm":
            return None if base.warmup else replace(base, more={"network": "lstm"}).scaled(0.5)
        case "dict":
            name = "Reach" if continuous else "DiscreteReach"
            return replace(base, env=f"tests/bench/dict_env.py:{name}").scaled(0.8)
        case "envs-1":
            return replace(base, envs=1).scaled(1 if base.envs == 1 else 0.25)
        case "envs-256" if base.warmup:
            # An update a step, so more environments bring no saving.
            return replace(base, envs=256, warmup_steps=256, steps=1_280)
        case "envs-256" if (base.rollout_steps or 0) > 32:
            return replace(base, envs=256, rollout_steps=32, steps=32_768)
        case "envs-256":
            # Each environment contributes at least one episode to an update.
            episodes = base.episodes and 256
            return replace(base, envs=256, episodes=episodes, steps=51_200)
        case "width-32":
            return replace(base, hidden=(32, 32))
        case "width-512":
            return replace(base, hidden=(512, 512)).scaled(0.4)
    raise ValueError(variation)
