"""How a new plugin declares its part: the source of the `PartSpec`'s arguments, for each kind."""

from typing import NamedTuple


class Declaration(NamedTuple):
    summary: str
    factory: str
    option: str
    tags: str = ""
    algo: str = "a2c"
    """An algorithm that the part fits."""


DECLARATIONS = {
    "policy": Declaration(
        "A Laplace distribution with a fixed scale",
        "LaplacePolicy",
        '"spread", float, 0.3, "Scale, in half-ranges.", above=0',
        "provides=[tags.STOCHASTIC_POLICY];"
        "requires=[tags.CONTINUOUS_ACTIONS, tags.BOUNDED_ACTIONS]",
    ),
    "advantage": Declaration(
        "GAE with large TD errors shrunk",
        "estimate",
        '"trace_decay", float, 0.95, "Decay of the trace.", at_least=0, at_most=1;'
        '"error_limit", float, 1.0, "Larger TD errors are shrunk.", above=0',
        "provides=[tags.BOOTSTRAP]; requires=[tags.VALUE_FUNCTION]",
        "a3c",
    ),
    "updater": Declaration(
        "The policy gradient with clipped advantages",
        "ClippedWeights",
        '"weight_limit", float, 1.0, "Largest advantage.", above=0',
        "requires=[tags.STOCHASTIC_POLICY, tags.SAMPLED_ACTIONS, tags.FRESH_ROLLOUTS];"
        'uses=["advantage", "baseline"]',
    ),
    "target-sync": Declaration(
        "A soft sync that begins fast",
        "Settling",
        '"least_rate", float, 0.01, "The rate at which it settles.", above=0, at_most=1',
        "requires=[tags.BOOTSTRAP]",
        "ddpg",
    ),
    "baseline": Declaration(
        "A running mean of all returns",
        "RunningMean",
        '"mean_rate", float, 0.2, "Weight of the latest batch.", above=0, at_most=1',
        algo="reinforce",
    ),
    "critic": Declaration(
        "Critics whose mean is believed, less some of their spread",
        "build",
        '"caution", float, 1.0, "Deviations that are taken off.", at_least=0',
        algo="td3",
    ),
    "explorer": Declaration(
        "Now and then a uniformly random action",
        "explore",
        '"random_share", float, 0.3, "Share of random actions.", at_least=0, at_most=1',
        "requires=[tags.DETERMINISTIC_POLICY]",
        "ddpg",
    ),
    "feed": Declaration(
        "Segments that grow longer over the run",
        "GrowingSegments",
        '"longest_segment", int, 16, "Steps of the last segments.", at_least=1',
        "provides=[tags.FRESH_ROLLOUTS]",
    ),
    "runner": Declaration(
        "Trainers that take turns in one process",
        "TakingTurns",
        '"turns", int, 2, "Trainers that take turns.", at_least=1, at_most=256',
    ),
    "network": Declaration(
        "Fully connected layers with layer normalisation",
        "build",
        '"width", int, 64, "Width of each layer.", at_least=1',
    ),
    "optimizer": Declaration(
        "The sign of the gradient's running mean",
        "SignOfMomentum",
        '"sign_decay", float, 0.9, "Decay of the mean.", at_least=0, below=1',
    ),
    "schedule": Declaration(
        "Holds the start for a while, and then falls straight",
        "hold_then_fall",
        '"hold", float, 0.5, "Share of the run at the start.", at_least=0, below=1',
    ),
    "reward": Declaration(
        "A bonus for observations that have seldom been seen",
        "CountBonus",
        '"bonus", float, 0.01, "For a first visit.", at_least=0, schedulable=True',
    ),
    "logger": Declaration(
        "Writes the metrics to a CSV file",
        "LongCsv",
        '"csv_name", str, "metrics.csv", "Name of the file."',
    ),
}
