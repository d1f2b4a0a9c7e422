def hold_then_fall(progress: float, start: float, end: float, *, hold: float) -> float:
    """`progress` goes from 0 to 1 over the run. It shapes rates, and options given as START:END."""
    return start + (end - start) * max(0, progress - hold) / (1 - hold)
