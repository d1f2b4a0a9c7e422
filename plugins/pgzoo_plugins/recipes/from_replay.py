"""The algorithms that learn from a replay of past steps."""

from pgzoo import Recipe, tags
from pgzoo_plugins import references
from pgzoo_plugins.recipes import more_envs, task_defaults

_SAC = {"policy": "squashed-gaussian", "feed": "replay", "updater": "sac", "target-sync": "soft"}
_DPG = {"policy": "deterministic", "feed": "replay", "updater": "dpg", "target-sync": "soft"}
_SAC_OPTIONS = {"steps": 30_000, "hidden": (128, 128), "critic_lr": 1e-3}

RECIPES = [
    Recipe(
        "ddpg",
        "Deep deterministic policy gradient, from replay",
        {**_DPG, "explorer": "ou-noise"},
        options={"steps": 30_000},
        for_task=task_defaults.for_replay,
        for_more_envs=more_envs.from_replay,
        reference=references.DDPG,
    ),
    Recipe(
        "td3",
        "DDPG with twin critics and a delayed policy",
        {**_DPG, "explorer": "gaussian-noise"},
        options={"steps": 30_000, "critics": 2, "policy_delay": 2, "target_noise": 0.2},
        for_task=task_defaults.for_replay,
        for_more_envs=more_envs.from_replay,
        reference=references.TD3,
    ),
    Recipe(
        "sac",
        "Soft actor-critic",
        _SAC,
        options=_SAC_OPTIONS,
        for_task=task_defaults.for_replay,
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
        for_task=task_defaults.for_replay,
        for_more_envs=more_envs.from_replay,
        reference=references.DQN,
    ),
    Recipe(
        "tqc",
        "SAC with critics that learn truncated quantiles",
        {**_SAC, "critic": "quantile", "explorer": "coloured-sample"},
        options=_SAC_OPTIONS | {"updates_per_step": 2, "policy_delay": 2},
        for_task=task_defaults.for_tqc,
        best_for={
            tags.BOUNDED_ACTIONS: "it learns continuous actions from few steps, in little time"
        },
        for_more_envs=more_envs.from_replay,
        reference=references.TQC,
    ),
    Recipe(
        "crossq",
        "SAC with batch norm in place of a target network",
        {**_SAC, "updater": "crossq", "network": "batch-norm", "target-sync": "none"},
        options=_SAC_OPTIONS
        | {
            "policy_hidden": (128, 128),
            "policy_delay": 3,
            "adam_beta1": 0.5,
            "critic_lr": 5e-4,
        },
        for_task=task_defaults.in_three_steps,  # they steady it
        for_more_envs=more_envs.from_replay,
        reference=references.CROSSQ,
    ),
    Recipe(
        "td7",
        "TD3 with learned embeddings and priorities",
        {
            "policy": "embedded",
            "explorer": "coloured-noise",
            "feed": "loss-adjusted",
            "updater": "td7",
            "critic": "huber",
            "target-sync": "hard",
        },
        options=_SAC_OPTIONS
        | {
            "critics": 2,
            "policy_delay": 2,
            "target_noise": 0.2,
            "priority_exponent": 0.4,
            "updates_per_step": 2,
            "sync_every": 200,
        },
        for_task=task_defaults.for_replay,
        for_more_envs=more_envs.from_replay,
        reference=references.TD7,
    ),
]
