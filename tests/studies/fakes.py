"""Run folders with chosen scores and curves, made without training."""

import json
from pathlib import Path

import tomli_w


def fake_run(folder, seed, score, curve=(0, 0), evaluations=(), **settings):
    """`curve` and `evaluations` have the returns at steps 100, 200 and so on, a second apart."""
    folder = Path(folder)
    folder.mkdir(parents=True)
    steps = 100 * len(curve)
    config = {"algo": "a2c", "env": "CartPole-v1", "steps": steps, "seed": seed, **settings}
    result = {"eval_return": score, "train_return": curve[-1], "steps": steps}
    rows = [
        {"steps": 100 * n, "seconds": n, "episodes": 50 * n, "recent_return": value}
        for n, value in enumerate(curve, 1)
    ]
    for row, value in zip(rows, evaluations, strict=False):
        row["eval_return"], config["eval_every"] = value, 100
    (folder / "config.toml").write_text(tomli_w.dumps(config))
    (folder / "run.json").write_text('{"format": 1}')
    (folder / "result.json").write_text(json.dumps(result | {"train_seconds": len(curve)}))
    for log in ("metrics.jsonl", "timing.jsonl"):
        (folder / log).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


def fake_cell(name, scores, **settings):
    return [fake_run(f"runs/{name}/{i}", i, score, **settings) for i, score in enumerate(scores)]
