"""Steps a second, whole-process time and peak memory of pgzoo and its peers on the same work.

Exits with 1 if a contestant fails or takes the wrong number of gradient steps.
"""

import sys
from dataclasses import dataclass, field, replace
from statistics import median

from tests.bench import arguments, launch, report
from tests.bench.launch import Measurement
from tests.bench.peers import PEERS
from tests.bench.process import RunError
from tests.bench.rows import ROWS
from tests.bench.work import Work

# A title, and the flags that differ from the default.
OURS = {
    "pgzoo": ("pgzoo", ()),
    "gymnasium": ("pgzoo, Gymnasium's environment", ("--no-native-envs",)),
    "traced": ("pgzoo, traced, Gymnasium's environment", ("--no-native-envs", "--compile=off")),
}
PROBE_SCALE = 0.25
UPDATES_TOLERANCE = 0.02  # libraries differ by a round or so in when they start to learn


@dataclass
class Entry:
    """One contestant on one row."""

    name: str
    work: Work
    threads: int | None  # a peer's; None until it has been probed
    runs: list[Measurement] = field(default_factory=list)
    failed: bool = False

    @property
    def title(self) -> str:
        return OURS[self.name][0] if self.name in OURS else PEERS[self.name].title

    @property
    def speed(self) -> float:
        return median(run.speed for run in self.runs)


def measure(entry: Entry, seed: int, python: str) -> Measurement:
    work = replace(entry.work, seed=seed)
    if entry.name in PEERS:
        driver = PEERS[entry.name].driver
        entry.threads = entry.threads or better_threads(python, driver, work)
        return launch.peer(python, driver, [work], entry.threads)[0]
    return launch.pgzoo_cli(work, *OURS[entry.name][1])


def better_threads(python: str, driver: str, work: Work) -> int:
    """Try each count briefly. This also builds RLtools' module before anything is timed."""
    choices = launch.thread_choices(work)
    if len(choices) == 1:
        return choices[0]
    probe = [work.scaled(PROBE_SCALE)]
    speeds = {threads: launch.peer(python, driver, probe, threads)[0].speed for threads in choices}
    report.log(f"{driver} by threads: " + ", ".join(f"{n}: {s:,.0f}" for n, s in speeds.items()))
    return max(speeds, key=speeds.__getitem__)


def check_updates(run: Measurement, work: Work) -> None:
    share = run.work_done(work)
    if share is not None and abs(share - 1) > UPDATES_TOLERANCE:
        raise RunError(f"it took {share:.1%} of the gradient steps that the row asks for")


def print_row(row: str, work: Work, entries: list[Entry], chosen: list[str]) -> None:
    report.paragraph(f"### {row}\n\n{work.describe()}.")
    done = [entry for entry in entries if not entry.failed]
    ours = [entry for entry in done if entry.name in ("pgzoo", "gymnasium")]
    header = ["Contestant", "Steps/s", "Range", "Process, s", "RSS, MiB", "PSS, MiB", "Threads"]
    header += [f"{mine.title} / peer" for mine in ours]
    report.table(header, [cells(entry, ours) for entry in done])

    notes = [f"{entry.title} failed." for entry in entries if entry.failed]
    for peer in (PEERS[name] for name in chosen if name in PEERS):
        if reason := peer.cannot_run(work):
            notes.append(f"{peer.title} cannot run this row: {reason}.")
        elif peer.algos[work.algo]:
            notes.append(f"{peer.title} runs {peer.algos[work.algo]}.")
    notes += [
        f"{entry.title} does not expose its count of gradient steps."
        for entry in done
        if entry.runs[0].work_done(work) is None
    ]
    if notes:
        report.paragraph("\n".join(f"- {note}" for note in notes))


def cells(entry: Entry, ours: list[Entry]) -> list[str]:
    speeds = [run.speed for run in entry.runs]
    is_peer = entry.name in PEERS
    return [
        entry.title,
        f"{entry.speed:,.0f}",
        f"{min(speeds):,.0f} to {max(speeds):,.0f}",
        f"{median(run.finished.seconds for run in entry.runs):.1f}",
        f"{median(run.finished.rss_mib for run in entry.runs):,.0f}",
        f"{median(run.finished.pss_mib for run in entry.runs):,.0f}",
        str(entry.threads) if is_peer else "its own",
        *(f"{mine.speed / entry.speed:.2f}x" if is_peer else "" for mine in ours),
    ]


def main() -> int:
    parser = arguments.parser(__doc__)
    arguments.add_selection(parser, "--rows", ROWS)
    arguments.add_selection(parser, "--contestants", [*OURS, *PEERS])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="for pgzoo and Stable-Baselines3 alike")
    parser.add_argument(
        "--threads",
        type=int,
        help="skip the probe and use this many (RLtools' first run then includes any build)",
    )
    args = parser.parse_args()

    report.machine(args.peers_python)
    report.paragraph(
        f"Medians of {args.repeats} interleaved runs. Steps/s leaves "
        "out start-up, compilation and the replay warm-up; the process time includes them. RSS is "
        "the peak of the largest process, and PSS the peak sum over all."
    )
    failed = False
    for row in args.rows:
        work = replace(ROWS[row], device=args.device).scaled(args.scale)
        entries = [
            Entry(name, work, args.threads)
            for name in args.contestants
            if name in OURS or not PEERS[name].cannot_run(work)
        ]
        # Taking turns spreads any drift in the machine's speed over everybody.
        for seed in range(args.repeats):
            for entry in (each for each in entries if not each.failed):
                try:
                    run = measure(entry, seed, args.peers_python)
                    check_updates(run, work)
                except RunError as error:
                    report.log(f"{row}, {entry.name} failed: {error}")
                    failed = entry.failed = True
                else:
                    report.log(f"{row}, {entry.name}: {run.speed:,.0f} steps/s")
                    entry.runs.append(run)
        print_row(row, work, entries, args.contestants)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
