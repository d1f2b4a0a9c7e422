"""Markdown on standard output, progress on standard error."""

import os
import platform
import subprocess
import sys
from pathlib import Path

_PRINT_VERSIONS = """
import sys
from importlib.metadata import distributions
found = {package.name.lower().replace("_", "-"): package.version for package in distributions()}
print(", ".join(f"{name} {found[name]}" for name in sys.argv[1:] if name in found))
"""
_OURS = ("pgzoo", "torch", "gymnasium")
_THEIRS = ("stable-baselines3", "sbx-rl", "rltools", "rejax", "gymnax", "jax", "torch", "gymnasium")


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def paragraph(text: str) -> None:
    print(text, end="\n\n", flush=True)


def table(header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    paragraph("\n".join(f"| {' | '.join(line)} |" for line in lines))


def machine(peers_python: str) -> None:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    paragraph(
        f"{names[0] if names else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"Python {platform.python_version()}, {_versions(sys.executable, _OURS)}. "
        f"Peers: {_versions(peers_python, _THEIRS)}."
    )


def _versions(python: str, packages: tuple[str, ...]) -> str:
    return subprocess.check_output([python, "-c", _PRINT_VERSIONS, *packages], text=True).strip()
