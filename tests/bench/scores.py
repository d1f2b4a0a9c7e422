"""The score table: greedy return over 100 episodes with the default preset, on unused seeds."""

import argparse
import json
import subprocess
import sys
import tempfile
import time

# Presets were tuned on seeds from 100 up.
CARTPOLE, PENDULUM = ("CartPole-v1", 475), ("Pendulum-v1", -200)
ROWS = [
    (*CARTPOLE, "reinforce"),
    (*CARTPOLE, "reinforce-baseline"),
    (*CARTPOLE, "actor-critic"),
    (*CARTPOLE, "a2c"),
    (*CARTPOLE, "a2c --advantage gae"),
    (*CARTPOLE, "a3c"),
    (*CARTPOLE, "a3c --advantage gae"),
    (*PENDULUM, "spg"),
    (*PENDULUM, "a2c"),
    (*PENDULUM, "a3c"),
    (*PENDULUM, "ddpg"),
    (*PENDULUM, "ddpg --target-sync hard"),
]


def run(env, flags, seed):
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "pgzoo", "run", "--env", env, "--algo", *flags.split()]
        command += ["--seed", str(seed), "--eval-episodes", "100", "--out", out, "--json"]
        began = time.perf_counter()
        output = subprocess.run(command, capture_output=True, check=True).stdout
        return json.loads(output) | {"seconds": time.perf_counter() - began}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", default="", help="keep the rows that hold this text")
    parser.add_argument("--extra", default="", help="more flags for every run")
    arguments = parser.parse_args()
    print(
        "| Environment | `--algo` | Steps | Returns | Reached | Slowest run |\n"
        + "| --- " * 6
        + "|"
    )
    for env, goal, flags in ROWS:
        if arguments.only in f"{env} {flags}":
            results = [
                run(env, f"{flags} {arguments.extra}", seed) for seed in range(arguments.seeds)
            ]
            returns = [result["eval_return"] for result in results]
            cells = [
                env,
                f"`{flags}`",
                f"{results[0]['steps']:,}",
                ", ".join(f"{each:.0f}" for each in returns),
                f"{sum(each >= goal for each in returns)} of {len(returns)}",
                f"{max(result['seconds'] for result in results):.0f} s",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
