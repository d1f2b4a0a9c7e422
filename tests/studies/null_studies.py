"""Studies in which some cells are equal and best, so that every verdict on one of them is false."""

import numpy as np

from pgzoo.studies.statistics import contrasts, iqm, normalise

DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(size=shape),
    "capped": lambda rng, shape: np.minimum(rng.normal(500, 100, shape), 500),
    "all-or-nothing": lambda rng, shape: rng.normal(400 * rng.integers(2, size=shape), 5),
}


# Truly worse cells to put among them: how far each lies below their mean, and how far it spreads.
WORSE_CELLS = {
    "none": [],
    "one far below": [(6, 0.02)],
    "several": [(0.2, 0.02), (0.5, 0.02), (2, 1), (9, 1)],
}


def false_rates(distribution, seeds, cells, envs, count, worse="none"):
    """The shares of studies with a winner in some table, and with an equal cell called worse."""
    rng = np.random.default_rng(0)
    winners = verdicts = 0
    many = DISTRIBUTIONS[distribution](rng, 10_000)
    centre, size = many.mean(), many.std()
    for _ in range(count):
        scores = DISTRIBUTIONS[distribution](rng, (envs, cells, seeds))
        others = [
            rng.normal(centre - gap * size, spread * size, (envs, 1, seeds))
            for gap, spread in WORSE_CELLS[worse]
        ]
        scores = np.concatenate([scores, *others], 1)
        tables = [[[cell] for cell in env] for env in scores]
        if envs > 1:
            tables.append(list(zip(*map(normalise, scores), strict=True)))
        orders = [sorted(range(len(t)), key=lambda cell: -iqm(t[cell])) for t in tables]
        results = contrasts(
            [[t[cell] for cell in order] for t, order in zip(tables, orders, strict=True)]
        )
        winners += any(all(contrast.worse for contrast in table) for table in results)
        verdicts += any(
            contrast.worse and cell < cells
            for order, table in zip(orders, results, strict=True)
            for cell, contrast in zip(order[1:], table, strict=True)
        )
    return winners / count, verdicts / count
