"""Studies in which no cell is better than another, so that every verdict is false."""

import numpy as np

from pgzoo.studies.statistics import contrasts, iqm, normalise

DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "capped": lambda rng, shape: np.minimum(rng.normal(500, 100, shape), 500),
    "all-or-nothing": lambda rng, shape: rng.normal(400 * rng.integers(2, size=shape), 5),
}


def false_rates(distribution, seeds, cells, envs, count):
    """The shares of studies with a winner in some table, and with any cell called worse."""
    rng = np.random.default_rng(0)
    winners = verdicts = 0
    for _ in range(count):
        scores = DISTRIBUTIONS[distribution](rng, (envs, cells, seeds))
        tables = [[[cell] for cell in env] for env in scores]
        if envs > 1:
            tables.append(list(zip(*map(normalise, scores), strict=True)))
        results = contrasts([sorted(table, key=iqm, reverse=True) for table in tables])
        winners += any(all(contrast.worse for contrast in table) for table in results)
        verdicts += any(contrast.worse for table in results for contrast in table)
    return winners / count, verdicts / count
