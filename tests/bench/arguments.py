"""The flags that the benchmarks share."""

import argparse
import os
from collections.abc import Callable, Iterable, Mapping

from tests.bench import report


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--peers-python",
        required=True,
        type=os.path.abspath,  # resolving the link would lead out of the venv
        help="the python of a venv that holds tests/bench/requirements.txt",
    )
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the step counts")
    return parser


def add_selection(parser: argparse.ArgumentParser, flag: str, choices: Iterable[str]) -> None:
    """A comma list out of `choices`, all of them by default."""
    known = list(choices)

    def selection(text: str) -> list[str]:
        chosen = text.split(",")
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not in {','.join(known)}")
        return [name for name in known if name in chosen]

    parser.add_argument(flag, type=selection, default=known, help=f"any of {','.join(known)}")


def run_parts(parser: argparse.ArgumentParser, parts: Mapping[str, Callable]) -> None:
    """Name the machine, then call the parts that `--parts` chooses with the parsed flags."""
    add_selection(parser, "--parts", parts)
    args = parser.parse_args()
    report.machine(args.peers_python)
    for part in args.parts:
        parts[part](args)
