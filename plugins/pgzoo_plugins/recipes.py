"""The algorithms. Their options are defaults for environments that nobody has tuned for."""

from pgzoo import Recipe, hookimpl
from pgzoo_plugins import more_envs, references

_MONTE_CARLO = {"feed": "episodes", "advantage": "reward-to-go", "updater": "pg"}
_MONTE_CARLO_OPTIONS = {"steps": 500_000, "envs": 8, "lr": 2e-3, "critic_lr": 1e-2}
_SEGMENTS = {"feed": "segments", "advantage": "n-step", "baseline": "value", "updater": "pg"}
_SEGMENT_OPTIONS = {
    "steps": 300_000,
    "envs": 8,
    "rollout_steps": 8,
    "entropy": 1e-3,
    "activation": "tanh",  # ReLU lets the policy collapse while rewards are flat
    "critic_lr": 5e-3,
}
_IN_EPOCHS = {"feed": "segments", "advantage": "gae", "baseline": "value"}
_EPOCH_OPTIONS = {"steps": 300_000, "envs": 8, "activation": "tanh", "critic_lr": 1e-3}
_EPOCH_OPTIONS |= {"scale_by_state": False, "min_scale": 0.02, "max_scale": 1.0}
_DPG = {"policy": "deterministic", "feed": "replay", "updater": "dpg", "target-sync": "soft"}


@hookimpl
def pgzoo_recipes() -> list[Recipe]:
    return [
        Recipe(
            "reinforce",
            "Monte Carlo policy gradient",
            {**_MONTE_CARLO, "baseline": "none"},
            options=_MONTE_CARLO_OPTIONS,
            for_more_envs=more_envs.with_one_update_each,
            reference=references.REINFORCE,
        ),
        Recipe(
            "reinforce-baseline",
            "REINFORCE, less a learned value",
            {**_MONTE_CARLO, "baseline": "value"},
            options=_MONTE_CARLO_OPTIONS,
            for_more_envs=more_envs.with_one_update_each,
            reference=references.TEXTBOOK,
        ),
        Recipe(
            "actor-critic",
            "An update after every step, from the TD error",
            {**_SEGMENTS, "advantage": "td"},
            options={"steps": 300_000, "envs": 32, "rollout_steps": 1, "lr": 5e-4, "gamma": 0.98},
            for_more_envs=more_envs.with_one_update_each,
            reference=references.TEXTBOOK,
        ),
        Recipe(
            "a2c",
            "Advantage actor-critic on short segments",
            _SEGMENTS,
            options=_SEGMENT_OPTIONS,
            for_more_envs=more_envs.with_one_update_each,
            reference=references.A3C,
        ),
        Recipe(
            "a3c",
            "A2C in worker processes that share weights without locks",
            {**_SEGMENTS, "runner": "async"},
            options=_SEGMENT_OPTIONS,
            for_more_envs=more_envs.with_one_update_each,
            reference=references.A3C,
        ),
        Recipe(
            "spg",
            "Stochastic policy gradient for continuous actions, with no critic",
            {**_MONTE_CARLO, "policy": "gaussian", "baseline": "mean"},
            options={**_MONTE_CARLO_OPTIONS, "min_scale": 0.2},
            for_more_envs=more_envs.with_one_update_each,
            reference=references.REINFORCE,
        ),
        Recipe(
            "ddpg",
            "Deep deterministic policy gradient, from replay",
            {**_DPG, "explorer": "ou-noise"},
            options={"steps": 30_000},
            for_more_envs=more_envs.from_replay,
            reference=references.DDPG,
        ),
        Recipe(
            "ppo",
            "Proximal policy optimisation",
            {**_IN_EPOCHS, "updater": "ppo"},
            options={**_EPOCH_OPTIONS, "rollout_steps": 128, "lr": 7e-4},
            for_more_envs=more_envs.in_epochs,
            reference=references.PPO,
        ),
        Recipe(
            "trpo",
            "Trust-region policy optimisation, or the natural policy gradient",
            {**_IN_EPOCHS, "updater": "trpo"},
            options={**_EPOCH_OPTIONS, "rollout_steps": 128},
            for_more_envs=more_envs.in_epochs,
            reference=references.TRPO,
        ),
        Recipe(
            "impala",
            "A3C that corrects for what other workers learned meanwhile",
            {**_SEGMENTS, "advantage": "vtrace", "runner": "async"},
            options=_SEGMENT_OPTIONS,
            for_more_envs=more_envs.with_one_update_each,
            reference=references.IMPALA,
        ),
        Recipe(
            "td3",
            "DDPG with twin critics, a smoothed target and a delayed policy",
            {**_DPG, "explorer": "gaussian-noise"},
            options={"steps": 30_000, "critics": 2, "policy_delay": 2, "target_noise": 0.2},
            for_more_envs=more_envs.from_replay,
            reference=references.TD3,
        ),
        Recipe(
            "sac",
            "Soft actor-critic",
            {
                "policy": "squashed-gaussian",
                "feed": "replay",
                "updater": "sac",
                "target-sync": "soft",
            },
            options={"steps": 30_000, "hidden": (128, 128), "critic_lr": 1e-3},
            for_more_envs=more_envs.from_replay,
            reference=references.SAC,
        ),
        Recipe(
            "dqn",
            "Deep Q-learning",
            {
                "policy": "q",
                "explorer": "epsilon-greedy",
                "feed": "replay",
                "updater": "dqn",
                "target-sync": "hard",
            },
            options={"envs": 4, "updates_per_step": 0.25},
            for_more_envs=more_envs.from_replay,
            reference=references.DQN,
        ),
    ]
