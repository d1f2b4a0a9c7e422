"""Prints tests/studies/rliable.json: two score matrices, and what rliable makes of them.

Run it in a venv that holds rliable, and a pandas below 3.
"""

import json
from importlib.metadata import version

import numpy as np
from rliable import library, metrics

SEEDS, ENVS = 10, 5
LEVELS = [0.2, 0.4, 0.6, 0.8]


def main() -> None:
    np.random.seed(0)
    # Rounding makes ties, which the probability of improvement must count as half.
    scores = {
        name: np.random.beta(a, 2, (SEEDS, ENVS)).round(2) for name, a in (("x", 3), ("y", 2))
    }
    iqms, intervals = library.get_interval_estimates(
        scores, lambda matrix: np.array([metrics.aggregate_iqm(matrix)]), reps=50_000
    )
    answers = {
        name: {
            "scores": matrix.tolist(),
            "mean": metrics.aggregate_mean(matrix),
            "iqm": iqms[name].item(),
            "interval": intervals[name].ravel().tolist(),
            "profile": library.score_distributions(matrix, LEVELS).tolist(),
        }
        for name, matrix in scores.items()
    }
    improvement = metrics.probability_of_improvement(scores["x"], scores["y"])
    facts = {"rliable": version("rliable"), "levels": LEVELS, "x_improves_on_y": improvement}
    print(json.dumps(facts | answers))


if __name__ == "__main__":
    main()
