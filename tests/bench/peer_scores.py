"""Stable-Baselines3's scores on the suite. They are kept in peer_scores.jsonl, and so run once."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.bench import suite

FILE = Path(__file__).with_suffix(".jsonl")
ROWS = [(algo, task, suite.ON_POLICY_STEPS) for algo in ("ppo", "a2c") for task in suite.TASKS]
ROWS += [("sac", task, suite.REPLAY_STEPS) for task in suite.CONTINUOUS]


def kept() -> dict[tuple[str, str, int], dict]:
    lines = map(json.loads, FILE.read_text().splitlines() if FILE.exists() else [])
    return {(line["algo"], line["task"], line["seed"]): line for line in lines}


def complete(python: str, seeds: int, jobs: int) -> None:
    def run(algo, task, steps, seed):
        request = {"algo": algo, "env": suite.TASKS[task], "steps": steps, "seed": seed}
        request |= {"episodes": suite.EPISODES, "settings": {}}
        command = [python, "-m", "tests.bench.drivers.score_sb3", json.dumps(request)]
        result = json.loads(subprocess.check_output(command).splitlines()[-1])
        with FILE.open("a") as file:
            print(json.dumps({"algo": algo, "task": task, "seed": seed} | result), file=file)

    done = kept()
    due = [(*row, seed) for seed in range(seeds) for row in ROWS if (*row[:2], seed) not in done]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(lambda each: run(*each), due))
