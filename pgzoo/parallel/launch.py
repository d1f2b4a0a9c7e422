"""Runs that torchrun starts: rank 0 plans and writes the run, and the other ranks serve it."""

import os
from collections.abc import Callable


def rank_count() -> int:
    """Other launchers set WORLD_SIZE too, for programs that are not meant to work together."""
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def on_first_rank[Result](work: Callable[[], Result]) -> Result:
    """Every rank gets the result."""
    if rank_count() == 1:
        return work()
    from pgzoo.parallel.ranks import lead_or_follow

    return lead_or_follow(work)
