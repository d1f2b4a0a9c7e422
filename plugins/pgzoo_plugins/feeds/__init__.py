from pgzoo import Option, PartSpec, hookimpl, tags
from pgzoo.shared_options import BATCH_SIZE, BUFFER_SIZE, N_STEP
from pgzoo_plugins import references
from pgzoo_plugins.critics import SMALL_ERROR

# fmt: off
EPISODES = Option("episodes", int, None, "Episodes in each update; by default, one from each "
                  "environment.", at_least=1, at_most=1_000_000)
ROLLOUT_STEPS = Option("rollout_steps", int, 5, "Steps of each environment in one update.",
                       at_least=1, at_most=1_000_000)
REPLAY_OPTIONS = [
    BATCH_SIZE,
    N_STEP,
    BUFFER_SIZE,
    Option("warmup_steps", int, 1000, "Steps of uniformly random actions before learning begins.",
           at_least=0),
    Option("updates_per_step", float, 1.0, "Gradient steps for each environment step.",
           above=0, at_most=1000),
]
PRIORITY_OPTIONS = [
    Option("priority_exponent", float, 0.6, "α: 0 samples evenly, and 1 in step with the error.",
           at_least=0, at_most=1),
    Option("priority_correction", float, 0.4, "β: the share of the bias that weights undo at "
           "first. It rises to 1 over the run.", at_least=0, at_most=1),
]
HINDSIGHT_GOALS = Option("hindsight_goals", int, 4, "Goals that each step is stored again with.",
                         at_least=1, at_most=100)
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
        PartSpec(
            "prioritised-replay",
            "Samples past transitions the more often, the larger their last error",
            f"{__name__}.prioritised:PrioritisedReplay",
            options=[*REPLAY_OPTIONS, *PRIORITY_OPTIONS],
            provides=[tags.REPLAY],
            requires=[tags.TD_ERRORS],
            reference=references.PRIORITIES,
        ),
        PartSpec(
            "loss-adjusted",
            "Prioritised replay with a floor and no weights, for the critic `huber`",
            f"{__name__}.loss_adjusted:LossAdjustedReplay",
            options=[*REPLAY_OPTIONS, PRIORITY_OPTIONS[0], SMALL_ERROR],
            provides=[tags.REPLAY],
            requires=[tags.TD_ERRORS],
            reference=references.LAP,
        ),
        PartSpec(
            "hindsight",
            "A replay that also holds each step with goals that were achieved later",
            f"{__name__}.hindsight:HindsightReplay",
            options=[*(each for each in REPLAY_OPTIONS if each is not N_STEP), HINDSIGHT_GOALS],
            provides=[tags.REPLAY],
            requires=[tags.GOALS],
            reference=references.HINDSIGHT,
        ),
    ]
