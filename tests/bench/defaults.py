"""The recipes' defaults on the suite, through `pgzoo compare`, beside Stable-Baselines3's.

The studies are kept in `--keep`, so the same command carries on. A new default makes new cells.
"""

from pathlib import Path
from statistics import fmean, median

import numpy as np

import pgzoo
from pgzoo.studies.statistics import difference_interval
from tests.bench import arguments, peer_scores, report, suite

# For each: its settings, and the peer's algorithm that it is held against.
ENTRIES = {
    "ppo": ({"algo": "ppo"}, "ppo"),
    "a2c": ({"algo": "a2c"}, "a2c"),
    "a3c-gae": ({"algo": "a3c", "advantage": "gae"}, "a2c"),
    "pqn": ({"algo": "pqn"}, "ppo"),
    **{algo: ({"algo": algo}, "sac") for algo in ("sac", "tqc", "crossq", "td7")},
}


def with_interval(scores):
    """The mean, and the reach of Student's 95% interval."""
    interval = difference_interval([np.array(scores)], [np.zeros(2)], 0.05)
    digits = 0 if abs(fmean(scores)) >= 20 else 2
    reach = f" ± {(interval[1] - interval[0]) / 2:,.{digits}f}" if interval else ""
    return f"{fmean(scores):,.{digits}f}{reach} ({len(scores)})"


def verdict(ours, theirs):
    interval = difference_interval([np.array(ours)], [np.array(theirs)], 0.05)
    if interval is None:
        return "too few seeds"
    return "ahead" if interval[0] > 0 else "behind" if interval[1] < 0 else "level"


def lines(entry, task, args):
    settings, peer = ENTRIES[entry]
    steps = suite.REPLAY_STEPS if peer == "sac" else suite.ON_POLICY_STEPS
    if task in (suite.DISCRETE if peer == "sac" else suite.CONTINUOUS if entry == "pqn" else ()):
        return
    (row,) = pgzoo.compare(
        **settings,
        env=suite.TASKS[task],
        preset="none",
        steps=steps,
        seeds=args.seeds,
        eval_episodes=suite.EPISODES,
        eval_every=steps,
        threads=1,
        out=args.keep / f"{entry}-{task}",
    ).rows
    kept = [run for key, run in peer_scores.kept().items() if key[:2] == (peer, task)]
    theirs = [run["eval_return"] for run in kept]
    seconds = f"{median(run['train_seconds'] for run in kept):.0f}" if kept else "-"
    against = [with_interval(theirs), seconds, verdict(row.scores, theirs)] if kept else ["-"] * 3
    line = [entry, task, with_interval(row.scores), f"{steps / row.steps_per_second:.0f}", *against]
    report.log(" | ".join(line))
    yield line


def main():
    parser = arguments.parser(__doc__)
    arguments.add_selection(parser, "--entries", ENTRIES)
    arguments.add_selection(parser, "--tasks", suite.TASKS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--peer-seeds", type=int, default=5, help="each takes about a core-hour")
    parser.add_argument("--jobs", type=int, default=2, help="runs of the peer at a time")
    parser.add_argument("--keep", type=Path, default=Path("studies/defaults"))
    args = parser.parse_args()
    peer_scores.complete(args.peers_python, args.peer_seeds, args.jobs)
    found = [line for e in args.entries for task in args.tasks for line in lines(e, task, args)]
    report.table(["Recipe", "Task", "Return (seeds)", "s", "SB3's", "s", "Verdict"], found)


if __name__ == "__main__":
    main()
