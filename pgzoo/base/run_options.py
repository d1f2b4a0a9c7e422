"""The settings that every run has, whatever its parts."""

from pgzoo.base.names import keyword
from pgzoo.base.options import Option
from pgzoo.base.specs import KINDS

# fmt: off
ACTION_MASKS = Option("action_masks", bool, True,
                      "Take only legal actions, if the environment gives a mask of them.")
ROBUST_SCALING = Option("robust_scaling", bool, True,
                        "Keep rare huge values out of the scaling, and float64 observations exact.")
RUN_OPTIONS = (
    Option("steps", int, 100_000, "Environment steps in all.", at_least=1, at_most=10**12),
    Option("stop_at", float, None,
           "Stop once the last 100 training episodes (20 with replay) average this return."),
    Option("max_time", str, None, "End, save and evaluate after this long: 90s, 10m or 1.5h."),
    Option("score", str, None,
           "The key of info that ranks checkpoints, trials and cells; -KEY if less is better."),
    Option("demo_steps", int, None,
           "Steps to take from --demos; by default 5,000, or a dataset's first million.",
           at_least=16, at_most=100_000_000),
    Option("hold_policy", int, None,
           "Steps for which a policy from --init or --demos waits for its critic; by default 5% "
           "of the run, up to 10,000.", at_least=0),
    Option("seed", int, 0, "Seed of every random stream.", at_least=0, below=2**63),
    Option("envs", int, 1, "Environments in each worker.", at_least=1, at_most=1_048_576),
    Option("env_processes", int, 0, "Processes to spread a slow simulator's environments over.",
           at_least=0, at_most=256),
    Option("native_envs", bool, True,
           "Train on the tensor or vector form of an id, if it has one."),
    Option("eval_episodes", int, 20, "Greedy episodes that score the policy; 0 skips them.",
           at_least=0, at_most=1_000_000),
    Option("episode_cap", int, 100_000,
           "Where an environment registers no time limit, evaluation and the episodes feed cut "
           "an episode at this length.", at_least=1, at_most=10_000_000),
    Option("gamma", float, 0.99, "Discount factor.", at_least=0, at_most=1, search=(0.9, 0.999)),
    Option("lr", float, 1e-3, "Learning rate of the policy.", above=0, search=(1e-4, 3e-2)),
    Option("lr_schedule", str, None,
           "constant, or the schedule by which learning rates fall to 0; by default, --schedule."),
    Option("max_grad_norm", float, 1.0, "Clip the gradient to this norm; 0 does not clip.",
           at_least=0),
    Option("scale_observations", bool, True,
           "Standardise observations by their running mean and deviation."),
    Option("scale_rewards", bool, True,
           "Divide rewards by the running magnitude of the discounted return."),
    ROBUST_SCALING,
    Option("clip_rewards", bool, False, "Learn from each reward's sign, as is usual for Atari."),
    ACTION_MASKS,
    Option("compile", str, "auto", "Run steps as native code; auto does so wherever it can.",
           choices=("auto", "on", "off")),
    Option("trace", bool, True,
           "Record each step once and repeat its tensor calls. Turn it off to debug a part."),
    Option("precision", str, "fp32", "Precision of wide matrix products in training.",
           choices=("fp32", "bf16")),
    Option("threads", int, None, "Threads for tensor work; by default, to suit the network.",
           at_least=1, at_most=1024),
    Option("device", str, "auto", "Where to learn. auto takes CUDA for large networks only.",
           choices=("auto", "cpu", "cuda", "mps")),
    Option("log_every", int, None,
           "Steps between rows of metrics; by default 1% of the run, up to 100,000.", at_least=1),
    Option("eval_every", int, None,
           "Steps between evaluations; by default a tenth of a study's run, and none in others.",
           at_least=1),
    Option("interim_episodes", int, None,
           "Episodes of each evaluation before the last; by default 3 in a study, or all.",
           at_least=1, at_most=1_000_000),
    Option("checkpoint_every", float, 30.0,
           "Seconds between checkpoints, or longer if saving would take over 3% of the run.",
           at_least=0),
)
# fmt: on

# The settings that choose what runs, as against the options above, which tune it.
LISTS = ("wrappers", "train_wrappers", "plugins", "loggers", "hide", "hide_from_policy", "track")
CHOICES = ("algo", *map(keyword, KINDS), "env", "env_args", "preset", *LISTS)
CHOICES += ("eval_env", "eval_env_args", "init", "demos")

# Flags are singular, because each gives one item.
ALIASES = {name.removesuffix("s"): name for name in ("env_args", "eval_env_args", *LISTS)}

RESERVED_NAMES = {
    *(option.name for option in RUN_OPTIONS),
    *CHOICES,
    *ALIASES,
    *("config", "out", "json", "help", "callbacks", "progress"),
    *("plan", "observations", "actions", "make_optimizer", "spaces", "seeds"),
    *("vary", "variant", "variants", "label", "cores", "dry_run", "solved_at", "trials", "search"),
    *("cluster", "cluster_wait", "stall_timeout", "executor"),
    *(
        "reference",
        "metric",
        "metrics",
        "run",
        "checkpoint",
        "batches",
        "reference_batches",
        "fit_updates",
    ),
}
