from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo_plugins import references

# fmt: off
EPISODES = Option("episodes", int, None, "Episodes in each update; by default, one from each "
                  "environment.", at_least=1, at_most=1_000_000)
ROLLOUT_STEPS = Option("rollout_steps", int, 5, "Steps of each environment in one update.",
                       at_least=1, at_most=1_000_000)
REPLAY_OPTIONS = [
    Option("batch_size", int, 128, "Samples in one gradient step.", at_least=1, at_most=1_000_000),
    Option("buffer_size", int, 1_000_000, "Transitions that are kept.", at_least=1),
    Option("warmup_steps", int, 1000, "Steps of uniformly random actions before learning begins.",
           at_least=0),
    Option("updates_per_step", float, 1.0, "Gradient steps for each environment step.",
           above=0, at_most=1000),
]
# fmt: on


@hookimpl
def pgzoo_feeds() -> list[PartSpec]:
    return [
        PartSpec(
            "episodes",
            "Whole episodes, each used once",
            f"{__name__}.episodes:Episodes",
            options=[EPISODES],
            provides=[tags.FRESH_ROLLOUTS, tags.WHOLE_EPISODES, tags.FULL_RETURNS],
        ),
        PartSpec(
            "segments",
            "A fixed number of steps from each environment, each used once",
            f"{__name__}.segments:Segments",
            options=[ROLLOUT_STEPS],
            provides=[tags.FRESH_ROLLOUTS],
            reference=references.A3C,
        ),
        PartSpec(
            "replay",
            "Uniform samples from a buffer of past transitions",
            f"{__name__}.replay:Replay",
            options=REPLAY_OPTIONS,
            provides=[tags.REPLAY],
            reference=references.DQN,
        ),
    ]
