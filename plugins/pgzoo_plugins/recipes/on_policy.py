"""The algorithms that learn from fresh rollouts."""

from pgzoo import Recipe, tags
from pgzoo_plugins import references
from pgzoo_plugins.recipes import more_envs, task_defaults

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
_PQN = {"policy": "q", "explorer": "epsilon-greedy", "updater": "pqn", "network": "layer-norm"}

RECIPES = [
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
        options={"steps": 300_000, "envs": 8, "rollout_steps": 1, "lr": 3e-4},
        for_task=task_defaults.for_actor_critic,
        for_more_envs=more_envs.with_one_update_each,
        reference=references.TEXTBOOK,
    ),
    Recipe(
        "a2c",
        "Advantage actor-critic on short segments",
        _SEGMENTS,
        options=_SEGMENT_OPTIONS,
        for_task=task_defaults.for_a2c,
        for_more_envs=more_envs.with_one_update_each,
        reference=references.A3C,
    ),
    Recipe(
        "a3c",
        "A2C in processes that share weights without locks",
        {**_SEGMENTS, "runner": "async"},
        options=_SEGMENT_OPTIONS,
        for_task=task_defaults.for_a2c,
        for_more_envs=more_envs.with_one_update_each,
        reference=references.A3C,
    ),
    Recipe(
        "spg",
        "Stochastic policy gradient, with no critic",
        {**_MONTE_CARLO, "policy": "gaussian", "baseline": "mean"},
        options={**_MONTE_CARLO_OPTIONS, "min_scale": 0.2},
        for_more_envs=more_envs.with_one_update_each,
        reference=references.REINFORCE,
    ),
    Recipe(
        "ppo",
        "Proximal policy optimisation",
        {**_IN_EPOCHS, "updater": "ppo"},
        options={**_EPOCH_OPTIONS, "rollout_steps": 128, "lr": 7e-4},
        for_task=task_defaults.for_ppo,
        best_for={
            tags.DISCRETE_ACTIONS: "it did best with discrete actions in pgzoo's benchmark",
            tags.CONTINUOUS_ACTIONS: "it is quick, and takes any continuous actions",
            tags.MIXED_ACTIONS: "it is the best of those that take mixed actions",
        },
        for_more_envs=more_envs.in_epochs,
        reference=references.PPO,
    ),
    Recipe(
        "trpo",
        "Trust-region policy optimisation",
        {**_IN_EPOCHS, "updater": "trpo"},
        options={**_EPOCH_OPTIONS, "rollout_steps": 128},
        for_more_envs=more_envs.in_epochs,
        reference=references.TRPO,
    ),
    Recipe(
        "impala",
        "A3C that corrects for its workers' lag",
        {**_SEGMENTS, "advantage": "vtrace", "runner": "async"},
        options=_SEGMENT_OPTIONS,
        for_task=task_defaults.for_a2c,
        for_more_envs=more_envs.with_one_update_each,
        reference=references.IMPALA,
    ),
    Recipe(
        "pqn",
        "Q-learning with no replay and no target network",
        {**_PQN, "feed": "segments", "advantage": "gae"},
        options={"steps": 300_000, "envs": 16, "rollout_steps": 32, "epochs": 4, "gae_lambda": 0.8},
        for_task=task_defaults.for_pqn,
        for_more_envs=more_envs.in_epochs,
        reference=references.PQN,
    ),
]
